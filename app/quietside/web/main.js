import { get } from "./api.js";
import { byId, reporting } from "./dom.js";
import { showHome } from "./home.js";
import { current, follow, submit } from "./job.js";
import { onChoose, startMap } from "./map.js";
import { addCorner, setHome } from "./wall.js";

const COORDINATES = /^\s*(-?\d+\.\d+)[\s,;]+(-?\d+\.\d+)\s*$/;

function show(view) {
  for (const name of ["home", "job"]) {
    byId(`${name}-view`).hidden = name !== view;
    byId(`show-${name}`).setAttribute("aria-pressed", name === view);
  }
}

const choose = reporting(async (receiver, move) => {
  show("home");
  setHome(null);
  setHome(await showHome(receiver, { move }));
});

const upload = reporting(async (file) => {
  show("job");
  await submit(file);
});

byId("show-home").onclick = () => show("home");
byId("show-job").onclick = () => show("job");
byId("search").onsubmit = (event) => {
  event.preventDefault();
  const address = byId("address").value;
  const [, lat, lon] = address.match(COORDINATES) ?? [];
  choose(lat ? { lat, lon } : { address }, true);
};
onChoose((place) => addCorner(place) || choose({ lat: place.lat, lon: place.lng }, false));

byId("file").onchange = ({ target }) => {
  if (target.files.length) upload(target.files[0]);
  target.value = "";
};
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  show("job");
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  document.body.classList.remove("dragging");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  upload(event.dataTransfer.files[0]);
};

reporting(async () => {
  startMap(await get("model"));
  if (current()) {
    show("job");
    await follow(current());
  }
})();
