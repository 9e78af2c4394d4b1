// The share of traffic routed against the share of that which is wrong.

import { h, percent, svg } from "./parts.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [380, 230, 40, 362, 28, 188];

export function chart(found) {
  const curve = found?.curve ?? [];
  // The scale fits the right-hand half. On the left, a few rows make any interval huge.
  const highest = Math.max(found?.now.routed ? found.now.high : 0, ...curve.filter((p) => p.routed >= 0.5).map((p) => p.high));
  const most = found ? ([0.2, 0.4, 0.6, 0.8].find((top) => top >= highest) ?? 1) : 0.4;
  const x = (share) => LEFT + share * (RIGHT - LEFT);
  const y = (share) => BOTTOM - Math.min(share / most, 1) * (BOTTOM - TOP);
  const points = (key) => curve.map((point) => `${x(point.routed)},${y(point[key])}`);
  const text = (words, at, anchor, more) => svg("text", { x: at[0], y: at[1], "text-anchor": anchor, ...more }, words);
  const now = found?.now.routed > 0 && found.now;
  const about = now ? `The model routes ${percent(now.routed)}, of which ${percent(now.wrong)} is wrong` : "Nothing is routed yet";
  return h(
    "figure.chart",
    {},
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `Chart. ${about}.` },
      [0, 0.25, 0.5, 0.75, 1].map((step) => [
        svg("line", { x1: LEFT, x2: RIGHT, y1: y(step * most), y2: y(step * most) }),
        text(percent(step * most), [LEFT - 6, y(step * most) + 4], "end"),
        text(percent(step), [x(step), BOTTOM + 17], "middle"),
      ]),
      text("Wrong, of those routed", [4, 12], "start"),
      text("Share of traffic routed", [x(0.5), HEIGHT - 5], "middle"),
      svg("polygon", { points: [...points("high"), ...points("low").reverse()].join(" ") }),
      svg("polyline", { points: points("wrong").join(" ") }),
      now && [
        svg("circle", { cx: x(now.routed), cy: y(now.wrong), r: 5.5 }),
        text("now", [x(now.routed), y(now.wrong) - 11], "middle", { class: "now" }),
      ],
    ),
  );
}
