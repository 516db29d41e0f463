// A spreadsheet as a job: its progress, its homes on the map, its failed rows and its downloads.
import { get, request } from "./api.js";
import { colourOf } from "./colours.js";
import { byId, html, note, reporting, say, table } from "./dom.js";
import { map } from "./map.js";

const FORMATS = { csv: "CSV", xlsx: "Excel", gpkg: "GeoPackage", parquet: "Parquet", geojson: "GeoJSON" };
const POLL_MS = 700;

const dots = L.featureGroup().addTo(map);
const count = (number) => number.toLocaleString("en");
// The id is in the fragment, which is never sent, so a bookmark leads back to the job.
export const current = () => location.hash.match(/^#job=([0-9a-f]{32})$/)?.[1];

function colourDots() {
  dots.eachLayer((dot) => dot.setStyle({ fillColor: colourOf(dot.options.home[byId("level").value]) }));
}
byId("level").addEventListener("change", colourDots);

function save(blob, name) {
  const link = html("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function forget() {
  history.replaceState(null, "", location.pathname);
  dots.clearLayers();
  byId("job").replaceChildren();
}

async function dismiss(id) {
  await request(`jobs/${id}`, { method: "DELETE" }).catch((error) => {
    if (error.status !== 404) throw error;
  });
  forget();
}

const dismissButton = (id, label) => html("button", { onclick: reporting(() => dismiss(id)) }, label);

async function showResults(job) {
  const { homes, failed } = await get(`jobs/${job.id}/overview`);
  if (current() !== job.id) return;
  for (const home of homes) {
    L.circleMarker([home.lat, home.lon], { radius: 6, color: "#1c2530", weight: 1.5, fillOpacity: 1, interactive: false, home }).addTo(dots);
  }
  colourDots();
  if (homes.length) map.fitBounds(dots.getBounds(), { maxZoom: 17, padding: [30, 30], animate: false });

  const format = html("select", { "aria-label": "Format" }, Object.entries(FORMATS).map(([value, name]) => html("option", { value }, name)));
  const download = (part) => reporting(async ({ target }) => {
    const suffix = format.value;
    target.disabled = true;
    try {
      save(await (await request(`jobs/${job.id}/${part}?format=${suffix}`)).blob(), `${part}.${suffix}`);
    } finally {
      target.disabled = false;
    }
  });
  const saveSettings = () => save(new Blob([JSON.stringify(job.metadata, null, 2)]), "results.json");
  const answered = job.summary.statuses.ok ?? 0;
  const failures = job.rows - answered;
  byId("job").replaceChildren(
    html("h3", {}, `${count(answered)} of ${count(job.rows)} rows are answered`),
    note(`The map shows ${homes.length < answered ? `${count(homes.length)} of them` : "them"} by Lden on the loud side.`),
    ...job.metadata.warnings.map((warning) => html("p", { class: "flag" }, warning)),
    html("div", { class: "row" }, format, html("button", { class: "primary", onclick: download("results") }, "Download"),
      html("button", { onclick: download("hourly") }, "Hours"), html("button", { onclick: saveSettings }, "Settings")),
    note(`The server keeps them until ${new Date(job.expires).toLocaleDateString()}.`),
    dismissButton(job.id, "Delete from the server"),
    ...(failures ? [
      html("h3", {}, `${count(failures)} failed${failed.length < failures ? `; here are the first ${failed.length}` : ""}`),
      table(["Row", "Id", "Why"], failed.map(({ row, id, reason }) => [`${row}`, id ?? "", reason]), "words"),
    ] : []),
  );
}

export async function follow(id) {
  const [bar, message] = [html("progress", { max: 100, "aria-label": "Progress" }), note("")];
  byId("job").replaceChildren(html("h3", {}, "Working"), bar, message, note("Bookmark this page to come back to it."), dismissButton(id, "Cancel"));
  while (current() === id) {
    const job = await get(`jobs/${id}`).catch((error) =>
      error.status === 404 ? { status: "failed", message: error.message } : { progress: bar.value, message: error.message });
    if (current() !== id) return;
    if (job.status === "successful") return showResults(job);
    if (job.status === "failed" || job.status === "dismissed") {
      await dismiss(id);
      return say(job.message);
    }
    bar.value = job.progress;
    message.textContent = job.message;
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

export async function submit(file) {
  if (current() && !confirm("This deletes the last spreadsheet and its results from the server.")) return;
  const body = new FormData();
  body.append("file", file);
  if (byId("crs").value.trim()) body.append("crs", byId("crs").value.trim());
  say(`Checking ${file.name}…`);
  const { id } = await (await request("jobs", { method: "POST", body })).json();
  say("");
  if (current()) await dismiss(current());
  history.replaceState(null, "", `#job=${id}`);
  await follow(id);
}
