// What matters, in words, and the lists of error kinds and suspect labels behind it.
const subjectLink = (subject, text = subject.title) => link(() => explore(subject), isolated(text));
const inSeries = (items) => items.flatMap((item, at) => (at ? [", ", ...item] : item));

function showFindings(point) {
  const merit = (label) => (data.ranked ? data.classes[label].ap[0] : point.classes[label].f1);
  const meritName = data.ranked ? classTable.tHead.rows[0].cells[2].textContent : "F1";
  const weakest = [...data.classes.keys()].filter((label) => data.classes[label].objects).sort((a, b) => merit(a) - merit(b)).slice(0, 3);
  const classText = (label) => [subjectLink(mistakesOf(label), className(label)), ` (${meritName} ${figure(merit(label))}, ${counted(data.classes[label].objects, "object")})`];
  const pairText = ({ actual, predicted, objects }) => [subjectLink(cellOf(actual, predicted)), ` (${counted(objects.length, "time")})`];
  const lines = [];
  if (weakest.length) lines.push(["Weakest: ", ...inSeries(weakest.map(classText))]);
  lines.push(point.confused.length ? ["Most confused: ", ...inSeries(point.confused.slice(0, 3).map(pairText))] : ["No class is taken for another at this threshold"]);
  const gain = Math.max(...(data.gains ?? []));
  if (gain > 0) {
    const slot = data.gains.indexOf(gain);
    lines.push(["Costliest error: ", subjectLink(errorsOf(slot)), ` (${KINDS[slot][1]}). Fixing it would gain ${figure(gain)} in mAP at ${data.overlap}`]);
  }
  byId("findings").replaceChildren(...lines.map((parts) => element("li", {}, ...parts, ".")));
}

function showKinds(point) {
  byId("kinds")?.tBodies[0].replaceChildren(...KINDS.map(([, meaning], slot) => element("tr", {},
    element("td", { class: "text" }, subjectLink(errorsOf(slot)), element("small", {}, meaning)),
    element("td", {}, count(kindCount(point, slot))),
    element("td", {}, figure(data.gains[slot])))));
}

const DOUBTS = { missing: "no label", "wrong class": "mislabelled", loose: "loose label", duplicate: "labelled twice" };
function suspectText({ kind, label, suggested }) {
  return `${DOUBTS[kind]}: ${[label, suggested && `perhaps ${suggested}`].filter(Boolean).join(", ")}`;
}

function openSuspect(rank) {
  const views = data.exhibits.flatMap((exhibit) => exhibit.suspects.map((drawn) => {
    const suspect = data.suspects[drawn.rank];
    const own = ["label", "detection"].filter((side) => suspect[side] !== null).map((side) => ({ outcome: side, text: suspect[side], lines: drawn[side] }));
    const others = marksAt(exhibit, state.point.threshold).map((mark) => ({ ...mark, faint: true }));
    return { rank: drawn.rank, exhibit, caption: suspectText(suspect), marks: [...others, ...own] };
  })).sort((a, b) => a.rank - b.rank);
  openViewer(views, views.findIndex((view) => view.rank === rank));
}

const embeddedSuspects = new Set(data.exhibits.flatMap((exhibit) => exhibit.suspects.map(({ rank }) => rank)));
byId("suspects")?.tBodies[0].append(...data.suspects.map((suspect, rank) => {
  const [text, isEmbedded] = [isolated(suspectText(suspect)), embeddedSuspects.has(rank)];
  const where = element("small", {}, isolated(suspect.image), isEmbedded ? "" : " (left out of this file)");
  return element("tr", {}, element("td", { class: "text" }, isEmbedded ? link(() => openSuspect(rank), text) : text, where));
}));

const bare = data.exhibits.filter((exhibit) => !exhibit.picture).length;
byId("left-out").textContent = [
  `This file holds ${count(data.exhibits.length)} of ${counted(data.images, "image")}.`,
  data.exhibits.length < data.images ? "They were chosen for the suspect labels, the confused pairs, the kinds of error and the weakest classes. The figures count all images." : "",
  bare ? `For ${count(bare)} of them no readable file lies inside the dataset or the image folder, so outlines are drawn alone.` : "",
].join(" ");
