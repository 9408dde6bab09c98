// The matrix of the most confused classes, and the list of pairs. No class is pooled with another.
const [MOST_IN_MATRIX, MOST_PAIRS] = [8, 100];

function matrixClasses(point) {
  const mistakes = (label) => point.classes[label].fp + point.classes[label].fn;
  const others = classRows.map(({ label }) => label).sort((a, b) => mistakes(b) - mistakes(a));
  const ranked = new Set([...point.confused.flatMap((cell) => [cell.actual, cell.predicted]), ...others]);
  return [...ranked].slice(0, MOST_IN_MATRIX).sort((a, b) => a - b);
}

function matrixCell(point, actual, predicted) {
  const total = actual === null && predicted === null ? 0 : cellAt(point, actual, predicted).total;
  const cell = element("td", { "data-actual": actual ?? -1, "data-predicted": predicted ?? -1 });
  if (!total) return cell;
  const whole = actual === null ? point.classes[predicted].tp + point.classes[predicted].fp : data.classes[actual].objects;
  return filled(cell, {}, element("button", {
    type: "button",
    class: actual === predicted ? "found" : predicted === null ? "missed" : "false",
    style: `--share: ${12 + (48 * total) / whole}%`,
    "aria-label": `${cellTitle(actual, predicted)}: ${count(total)}`,
    onclick: () => explore(cellOf(actual, predicted)),
  }, total < 1000 ? total : element("span", { style: "font-size: 0.8em" }, total)));
}

function showConfusion(point) {
  const labels = matrixClasses(point);
  const letters = labels.map((_, at) => String.fromCharCode(65 + at));
  const head = element("tr", {}, ...["", ...letters, "no detection"].map((text) => element("th", { scope: "col" }, text)));
  const rows = [...labels, null].map((actual, at) => {
    const name = actual === null ? ["no object"] : [element("b", {}, letters[at]), " ", isolated(className(actual))];
    return element("tr", {}, element("th", { scope: "row" }, ...name), ...[...labels, null].map((predicted) => matrixCell(point, actual, predicted)));
  });
  byId("matrix").replaceChildren(head, ...rows);
  const part = labels.length < classRows.length ? ` These are the ${labels.length} most confused of ${count(classRows.length)} classes.` : "";
  byId("matrix-note").textContent = `Rows are objects, and columns are detections.${part}`;

  byId("pairs").tBodies[0].replaceChildren(...point.confused.slice(0, MOST_PAIRS).map(({ actual, predicted, objects }) =>
    element("tr", {}, element("td", { class: "text" }, subjectLink(cellOf(actual, predicted))), element("td", {}, count(objects.length)))));
  const listed = point.confused.length > MOST_PAIRS ? `, of which the ${MOST_PAIRS} commonest are listed` : "";
  byId("pairs-note").textContent = `${counted(point.confused.length, "pair")}${listed}. Each such object is missed, and its detection is false.`;
}
