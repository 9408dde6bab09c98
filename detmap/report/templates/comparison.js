// One confidence decides which objects are lost and gained: in the summary, the class table and the pictures.
const data = embedded("data");
const classRows = [...byId("classes").tBodies[0].rows];
const total = (values) => values.reduce((sum, value) => sum + value, 0);

function markOf(object, confidence, isWanted) {
  const [before, after] = [object.old, object.new].map((score) => score !== null && (confidence === null || score >= confidence));
  const outcome = before === after ? "unchanged" : before ? "lost" : "gained";
  const told = (score) => (score === null ? "not found" : confidence === null ? "found" : figure(score));
  const text = `${data.classes[object.label]} (old ${told(object.old)}, new ${told(object.new)})`;
  return { outcome, text, lines: object.lines, faint: !isWanted(outcome, object.label) };
}

function showObjects() {
  const confidence = data.stops[byId("slider").value];
  const counts = data.counts[byId("slider").value];
  const kinds = byId("kind").value ? [byId("kind").value] : ["lost", "gained"];
  const isChosen = (label) => ["", String(label)].includes(byId("class").value);
  const isWanted = (outcome, label) => kinds.includes(outcome) && isChosen(label);
  const views = data.exhibits
    .map((exhibit) => {
      const marks = exhibit.objects.map((object) => markOf(object, confidence, isWanted));
      const [lost, gained] = ["lost", "gained"].map((kind) => marks.filter((mark) => mark.outcome === kind).length);
      const undrawn = exhibit.undrawn ? `; ${counted(exhibit.undrawn, "more object")} not drawn` : "";
      const caption = `${count(lost)} lost, ${count(gained)} gained${undrawn}`;
      return { exhibit, marks, caption, wanted: marks.filter((mark) => !mark.faint).length };
    })
    .filter((view) => view.wanted)
    .sort((a, b) => b.wanted - a.wanted);
  const all = total(kinds.flatMap((kind) => counts[kind].filter((_, label) => isChosen(label))));
  const pictured = total(views.map((view) => view.wanted));
  byId("coverage").textContent =
    `Pictured: ${count(pictured)} of ${counted(all, "such object")}, in ${counted(views.length, "image")}.` +
    (pictured < all ? " The rest were left out to keep this file small." : "");
  showGallery(byId("gallery"), views, 8);
}

function moveTo(stop) {
  const [confidence, counts] = [data.stops[stop], data.counts[stop]];
  const rounded = Number(confidence?.toPrecision(4));
  byId("slider").value = stop;
  byId("slider").setAttribute("aria-valuetext", rounded);
  byId("typed").valueAsNumber = rounded;
  byId("turnover").textContent =
    (confidence === null ? "" : `At confidence ${rounded}: `) +
    `${counted(total(counts.lost), "object")} lost and ${count(total(counts.gained))} gained, in ${counted(counts.images, "image")}. ` +
    `False positives: ${count(counts.false[0])} before, ${count(counts.false[1])} now.`;
  classRows.forEach((row, label) => {
    [...row.cells].slice(-2).forEach((cell, side) => {
      cell.dataset.value = [counts.lost, counts.gained][side][label];
      cell.textContent = count(cell.dataset.value);
    });
  });
  sortRows(byId("classes"));
  showObjects();
}

function moveToTyped() {
  const distances = data.stops.map((stop) => Math.abs(stop - byId("typed").valueAsNumber));
  const nearest = distances.indexOf(Math.min(...distances));
  moveTo(nearest < 0 ? byId("slider").value : nearest);
}

filled(byId("slider"), { oninput: () => moveTo(byId("slider").value) });
filled(byId("typed"), { onchange: moveToTyped });
for (const id of ["kind", "class"]) filled(byId(id), { onchange: showObjects });
classRows.forEach((row, label) => {
  row.querySelector("button").addEventListener("click", () => {
    byId("class").value = label;
    showObjects();
    byId("class").focus({ preventScroll: true });
    byId("objects").scrollIntoView();
  });
});
moveTo(data.start);
