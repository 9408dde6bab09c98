// Line charts in plain SVG. Every y runs from 0 to 1.
function chart(title, xName, series, { span = [0, 1], dots = [] } = {}) {
  const x = (value) => 34 + (310 * (value - span[0])) / (span[1] - span[0]);
  const y = (value) => 190 - 180 * value;
  const svg = shape("svg", { viewBox: "0 0 360 226", role: "img", "aria-label": title });
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    const value = span[0] + share * (span[1] - span[0]);
    svg.append(
      shape("line", { x1: 34, x2: 344, y1: y(share), y2: y(share) }),
      shape("text", { x: 29, y: y(share) + 4, "text-anchor": "end" }, share),
      shape("text", { x: x(value), y: 205, "text-anchor": "middle" }, Number(value.toPrecision(3))),
    );
  }
  svg.append(shape("text", { x: 189, y: 222, "text-anchor": "middle" }, xName));
  Object.entries(series).forEach(([name, points], at) => {
    const drawn = points.filter((point) => point.every(Number.isFinite));
    svg.append(
      shape("polyline", { class: `series${at}`, points: drawn.map(([a, b]) => `${x(a).toFixed(1)},${y(b).toFixed(1)}`).join(" ") }),
      shape("text", { class: `series${at}`, x: 34 + 24 * at, y: 222 }, name),
    );
  });
  svg.append(...dots.filter((dot) => dot.every(Number.isFinite)).map(([a, b]) => shape("circle", { cx: x(a), cy: y(b), r: 4 })));
  return element("figure", {}, element("figcaption", {}, title), svg);
}

const scoreSpan = [0, 1];
for (const score of runs.scores) {
  if (score < scoreSpan[0]) scoreSpan[0] = score;
  if (score > scoreSpan[1]) scoreSpan[1] = score;
}

function showCurves(label, point) {
  const [curve, now] = [curveOf(label), label === null ? point.pooled : point.classes[label]];
  const stride = Math.ceil(curve.length / 600);
  const thinned = curve.filter((_, at) => at % stride === 0 || at === curve.length - 1);
  const along = (xName, yName) => thinned.map((each) => [each[xName], each[yName]]);
  const title = `P-R curve of ${className(label)}: P ${figure(now.precision)} and R ${figure(now.recall)} at the threshold`;
  const series = { P: along("threshold", "precision"), R: along("threshold", "recall"), F1: along("threshold", "f1") };
  byId("curves").replaceChildren(
    chart(title, "R", { P: along("recall", "precision") }, { dots: [[now.recall, now.precision]] }),
    chart(`P, R and F1 of ${className(label)} by threshold`, "threshold", series, { span: scoreSpan, dots: [[thresholdOf(point.threshold, label), now.f1]] }),
  );
}

if (data.byOverlap) byId("further").append(chart(`mAP by ${data.measure}`, data.measure, { mAP: data.byOverlap }));
if (data.reliability) byId("further").append(chart("How often a score is right", "score", { share: data.reliability }, { dots: data.reliability }));
