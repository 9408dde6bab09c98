// What the examples are of. A subject has a title, perhaps a class, and at each point a total and a test of marks.
const KINDS = [
  ["wrong class", "false, on an object of another class"],
  ["badly placed", "false, of the right class but too far off"],
  ["wrong class and place", "false, near an object of another class"],
  ["duplicate", "false, on an object that was found already"],
  ["background", "false, on nothing"],
  ["unseen", "missed, and no detection of any score was after it"],
];
const className = (label) => (label === null ? "all classes" : data.classes[label].name);
const isMistake = (mark) => mark.outcome !== "found";
const mistakesOf = (label) => ({
  title: `mistakes in ${className(label)}`,
  label,
  at: (point) => {
    const { fp, fn } = label === null ? point.pooled : point.classes[label];
    return { total: fp + fn, shows: (mark) => isMistake(mark) && (label === null || mark.label === label) };
  },
});
const kindCount = (point, slot) => point.kinds[slot] ?? data.unseen;
const errorsOf = (slot) => ({
  title: KINDS[slot][0],
  label: null,
  at: (point) => ({ total: kindCount(point, slot), shows: (mark) => isMistake(mark) && mark.slot === slot }),
});

// A cell of the matrix. Null is no object, or no detection.
function cellAt(point, actual, predicted) {
  if (actual === predicted) return { total: point.classes[actual].tp, shows: (mark) => mark.outcome === "found" && mark.label === actual };
  const cells = point.confused.filter((cell) => (actual ?? cell.actual) === cell.actual && (predicted ?? cell.predicted) === cell.predicted);
  const [objects, detections] = ["objects", "detections"].map((side) => new Set(cells.flatMap((cell) => cell[side])));
  const isPaired = (mark) => isMistake(mark) && (mark.outcome === "missed" ? objects : detections).has(mark.row);
  if (actual !== null && predicted !== null) return { total: objects.size, shows: isPaired, marksEach: 2 };
  const [label, outcome, name] = actual === null ? [predicted, "false", "fp"] : [actual, "missed", "fn"];
  return { total: point.classes[label][name] - objects.size, shows: (mark) => mark.outcome === outcome && mark.label === label && !isPaired(mark) };
}

function cellTitle(actual, predicted) {
  if (actual === null) return `${className(predicted)} with no object`;
  if (predicted === null) return `${className(actual)} with no detection`;
  return actual === predicted ? `${className(actual)} found` : `${className(actual)} taken for ${className(predicted)}`;
}
const cellOf = (actual, predicted) => ({ title: cellTitle(actual, predicted), label: actual ?? predicted, at: (point) => cellAt(point, actual, predicted) });

function marksAt(exhibit, threshold) {
  const kept = exhibit.detections.filter(([, label, score]) => score >= thresholdOf(threshold, label)).map(([row, label, score, slot, lines]) => {
    const kind = slot !== HIT && data.gains ? ` (${KINDS[slot][0]})` : "";
    const text = `${className(label)}${data.ranked ? ` ${figure(score)}` : ""}${kind}`;
    return { outcome: slot === HIT ? "found" : "false", text, lines, row, label, slot };
  });
  const missed = exhibit.objects.filter(([, label, foundAt]) => foundAt === null || foundAt < thresholdOf(threshold, label));
  return [...kept, ...missed.map(([row, label, , isUnseen, lines]) => ({ outcome: "missed", text: className(label), lines, row, label, slot: isUnseen ? HIT : null }))];
}

function captionOf(exhibit, marks) {
  const counts = ["found", "false", "missed"].map((outcome) => `${count(marks.filter((mark) => mark.outcome === outcome).length)} ${outcome}`);
  return counts.join(", ") + (exhibit.undrawn ? ` of those drawn; ${count(exhibit.undrawn)} more outlines were left out` : "");
}

function showExamples(subject, point) {
  const { total, shows, marksEach = 1 } = subject.at(point);
  const views = data.exhibits.map((exhibit) => {
    const marks = marksAt(exhibit, point.threshold);
    for (const mark of marks) mark.faint = !shows(mark);
    return { exhibit, marks, caption: captionOf(exhibit, marks), cases: Math.ceil(marks.filter((mark) => !mark.faint).length / marksEach) };
  });
  const shown = views.filter((view) => view.cases).sort((a, b) => b.cases - a.cases);
  const cases = sum(shown.map((view) => view.cases));
  const rest = cases < total ? " The others were left out of this file." : "";
  byId("subject").textContent = subject.title;
  byId("examples-note").textContent = total ? `${count(cases)} of ${count(total)} are drawn bold, on ${counted(shown.length, "image")}.${rest}` : "There are none at this threshold.";
  showGallery(byId("examples"), shown);
}
