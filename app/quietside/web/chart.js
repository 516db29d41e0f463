import { SIDES, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [400, 190, 26, 40, 8, 22];

// LAeq and LA50 over the 24 hours, on both sides.
export function dayChart(facades) {
  const curves = Object.keys(SIDES).flatMap((side) => ["laeq", "la50"].map((name) => [side, name, facades[side].hours[name]]));
  const levels = curves.flatMap(([, , values]) => values);
  const [low, high] = [10 * Math.floor(Math.min(...levels) / 10), 10 * Math.floor(Math.max(...levels) / 10) + 10];
  const x = (hour) => LEFT + ((WIDTH - LEFT - RIGHT) * hour) / 24;
  const y = (level) => TOP + ((HEIGHT - TOP - BOTTOM) * (high - level)) / (high - low);
  const steps = Array.from({ length: (high - low) / 10 + 1 }, (_, step) => low + 10 * step);
  const range = (side) => `${Math.min(...facades[side].hours.laeq).toFixed(0)} to ${Math.max(...facades[side].hours.laeq).toFixed(0)}`;
  const label = `Hourly LAeq runs from ${range("most")} dB on the loud side and from ${range("least")} dB on the quiet side.`;
  const loudEnd = y(facades.most.hours.laeq[23]);
  const ends = { most: loudEnd, least: Math.max(loudEnd + 12, y(facades.least.hours.laeq[23])) };
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    [[0, 7], [23, 24]].map(([from, to]) => svg("rect", { class: "night", x: x(from), y: TOP, width: x(to) - x(from), height: y(low) - TOP })),
    steps.map((level) => svg("line", { class: "grid", x1: x(0), x2: x(24), y1: y(level), y2: y(level) })),
    steps.map((level) => svg("text", { x: LEFT - 5, y: y(level) + 4, "text-anchor": "end" }, `${level}`)),
    [0, 6, 12, 18, 24].map((hour) => svg("text", { x: x(hour), y: HEIGHT - 5, "text-anchor": "middle" }, `${hour}:00`)),
    curves.map(([side, name, values]) =>
      svg("polyline", { class: `curve ${side} ${name}`, points: values.map((level, hour) => `${x(hour + 0.5)},${y(level)}`).join(" ") })),
    Object.keys(SIDES).map((side) => svg("text", { class: side, x: x(24) + 3, y: ends[side] + 4 }, SIDES[side].split(" ")[0])),
  );
}
