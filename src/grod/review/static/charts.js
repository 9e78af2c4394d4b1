// The two charts: the share routed against the share wrong, and an estimate as labels are added.

import { aClass, html, number, ofThose, percent } from "./parts.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [380, 220, 40, 358, 28, 178];
const STEPS = [0, 0.25, 0.5, 0.75, 1];
const x = (share) => LEFT + share * (RIGHT - LEFT);
const y = (share) => BOTTOM - Math.min(share, 1) * (BOTTOM - TOP);
const line = (points) => points.map(([across, up]) => `${x(across)},${y(up)}`).join(" ");

// Its children are drawn in shares of each axis.
const Chart = ({ about, up, across, children }) => html`<figure class="chart">
  <svg viewBox=${`0 0 ${WIDTH} ${HEIGHT}`} role="img" aria-label=${`Chart. ${about}`}>
    ${STEPS.map((step) => html`
      <line x1=${LEFT} x2=${RIGHT} y1=${y(step)} y2=${y(step)} />
      <text x=${LEFT - 6} y=${y(step) + 4} text-anchor="end">${up.tick(step)}</text>
      <text x=${x(step)} y=${BOTTOM + 17} text-anchor="middle">${across.tick(step)}</text>`)}
    <text x="4" y="12">${up.title}</text>
    <text x=${x(0.5)} y=${HEIGHT - 5} text-anchor="middle">${across.title}</text>
    ${children}
  </svg>
</figure>`;

const Now = ({ at: [across, up] }) => html`<circle cx=${x(across)} cy=${y(up)} r="5.5" /><text class="now" x=${x(across)} y=${y(up) - 11} text-anchor="middle">now</text>`;

export function RoutingChart({ found }) {
  const curve = found?.curve ?? [];
  const now = found?.now.routed > 0 && found.now;
  // The scale fits the right-hand half. On the left, a few rows make any interval huge.
  const highest = Math.max(now ? now.high : 0, ...curve.filter((point) => point.routed >= 0.5).map((point) => point.high));
  const most = found ? ([0.2, 0.4, 0.6, 0.8].find((top) => top >= highest) ?? 1) : 0.4;
  const points = (key) => curve.map((point) => [point.routed, point[key] / most]);
  return html`<${Chart} about=${now ? `${percent(now.routed)} get ${aClass()}, and ${percent(now.wrong)} ${ofThose()} are wrong.` : "Nothing gets a class yet."}
    up=${{ title: `Wrong, ${ofThose()}`, tick: (step) => percent(step * most) }} across=${{ title: `Share that gets ${aClass()}`, tick: percent }}>
    <polygon points=${line([...points("high"), ...points("low").reverse()])} />
    <polyline points=${line(points("wrong"))} />
    ${now && html`<${Now} at=${[now.routed, now.wrong / most]} />`}
  <//>`;
}

export function RisingChart({ history }) {
  const last = history.at(-1);
  const most = 40 * 2 ** Math.max(Math.ceil(Math.log2((last?.labels ?? 1) / 40)), 0);
  const points = (key) => history.map((each) => [each.labels / most, each[key]]);
  return html`<${Chart} about=${last ? `About ${percent(last.accuracy)} right with ${number(last.labels)} labels.` : "There is no estimate yet."}
    up=${{ title: "Guessed right", tick: percent }} across=${{ title: "Labels learnt from", tick: (step) => number(step * most) }}>
    <polygon points=${line([...points("high"), ...points("low").reverse()])} />
    <polyline points=${line(points("accuracy"))} />
    ${last && html`<${Now} at=${points("accuracy").at(-1)} />`}
  <//>`;
}
