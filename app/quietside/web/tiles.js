// The noise as a Leaflet layer, drawn from the server's vector tiles.
import { request } from "./api.js";
import { colourOf, isRail, shownLevel } from "./colours.js";
import { byId } from "./dom.js";
import { PbfReader, VectorTile } from "./vendor/vector-tile/vector-tile.js";

export const FOOTPRINT_ZOOM = 16;
const [LEAST_ZOOM, CLOSEST_ZOOM] = [8, 18];
const AT_ONCE = 2; // a browser has few connections, and a click on a home needs one
const KEPT = 300;

const loaded = new Map();
const waiting = new Map();
const running = new Map();

// A tile of squares is drawn twice as wide as Leaflet's, so that a view needs few of them.
function sourceOf({ x, y, z }) {
  const zoom = z >= FOOTPRINT_ZOOM ? Math.min(z, CLOSEST_ZOOM) : z - 1;
  const scale = 2 ** (z - zoom);
  return { path: `${zoom}/${Math.floor(x / scale)}/${Math.floor(y / scale)}`, scale, offset: [x % scale, y % scale] };
}

function decode(buffer) {
  const { layers } = new VectorTile(new PbfReader(new Uint8Array(buffer)));
  const features = (layer) => Array.from({ length: layer?.length ?? 0 }, (_, index) => {
    const feature = layer.feature(index);
    const outline = new Path2D();
    for (const ring of feature.loadGeometry()) ring.forEach(({ x, y }, at) => outline[at ? "lineTo" : "moveTo"](x / layer.extent, y / layer.extent));
    return { outline, ...feature.properties };
  });
  return { buildings: features(layers.buildings), facades: features(layers.facades) };
}

function draw(canvas) {
  const { path, scale, offset } = sourceOf(canvas.coords);
  const pen = canvas.getContext("2d");
  pen.reset();
  if (!loaded.has(path)) return;
  const { buildings, facades } = loaded.get(path);
  const pixel = 1 / (256 * scale);
  const level = shownLevel();
  const byWall = byId("side").value === "walls" && facades.some((wall) => level in wall);
  const column = isRail() ? level : `${level}_${byId("side").value.replace("walls", "most")}`;
  pen.setTransform(canvas.width * scale, 0, 0, canvas.width * scale, -offset[0] * canvas.width, -offset[1] * canvas.width);
  for (const building of buildings) {
    pen.fillStyle = colourOf(building[column]);
    pen.globalAlpha = building.count ? 0.7 : byWall && column in building ? 0.3 : 1;
    pen.fill(building.outline, "evenodd");
    pen.globalAlpha = 1;
    pen.lineWidth = 0.7 * pixel;
    pen.strokeStyle = building.near_edge ? "#1c2530" : "#ffffff";
    pen.setLineDash(building.near_edge ? [2 * pixel, 3 * pixel] : []);
    if (building.near_edge || !building.count) pen.stroke(building.outline);
  }
  pen.setLineDash([]);
  pen.lineWidth = Math.min(7, 1.4 * 1.6 ** (canvas.coords.z - FOOTPRINT_ZOOM)) * pixel;
  pen.lineJoin = "round";
  for (const wall of byWall ? facades : []) {
    pen.strokeStyle = colourOf(wall[level]);
    pen.stroke(wall.outline);
  }
}

// `tell` is called with what the layer is doing, or with why it failed.
export function noiseLayer(map, tell) {
  const canvases = new Set();
  const redraw = (path) => canvases.forEach((canvas) => (!path || sourceOf(canvas.coords).path === path) && draw(canvas));
  const remoteness = ({ x, y, z }) => map.project(map.getCenter(), z).distanceTo(L.point(x + 0.5, y + 0.5).multiplyBy(256));
  let failure = "";

  function next() {
    while (running.size < AT_ONCE && waiting.size) {
      const [[path]] = [...waiting].sort(([, one], [, other]) => remoteness(one) - remoteness(other));
      waiting.delete(path);
      load(path);
    }
    tell(running.size ? "Colouring the buildings…" : failure);
  }

  async function load(path) {
    const asking = new AbortController();
    running.set(path, asking);
    try {
      const reply = await request(`tiles/${path}.mvt`, { signal: asking.signal });
      loaded.set(path, decode(await reply.arrayBuffer()));
      const shown = new Set([...canvases].map((canvas) => sourceOf(canvas.coords).path));
      for (const old of loaded.keys()) if (loaded.size > KEPT && !shown.has(old)) loaded.delete(old);
      failure = "";
      redraw(path);
    } catch (error) {
      if (!asking.signal.aborted) failure = error.message;
    }
    if (running.get(path) === asking) running.delete(path);
    next();
  }

  function want(coords) {
    const { path } = sourceOf(coords);
    if (!loaded.has(path) && !running.has(path)) waiting.set(path, coords);
    setTimeout(next);
  }

  const layer = L.gridLayer({ pane: "noise", minZoom: LEAST_ZOOM + 1, maxZoom: 20, updateWhenZooming: false, keepBuffer: 0 });
  layer.createTile = (coords) => {
    const side = Math.round(256 * devicePixelRatio);
    const canvas = Object.assign(document.createElement("canvas"), { width: side, height: side, coords });
    canvases.add(canvas);
    draw(canvas);
    want(coords);
    return canvas;
  };
  layer.on("tileunload", ({ tile }) => {
    canvases.delete(tile);
    const { path } = sourceOf(tile.coords);
    if ([...canvases].some((canvas) => sourceOf(canvas.coords).path === path)) return;
    waiting.delete(path);
    running.get(path)?.abort();
    running.delete(path);
  });

  function reload() {
    loaded.clear();
    canvases.forEach((canvas) => want(canvas.coords));
  }

  return { layer, redraw: () => redraw(), reload };
}
