function show(element, value, isCount) {
  const isDefined = Number.isFinite(value);
  element.dataset.value = isDefined ? value : "";
  element.textContent = !isDefined ? "-" : isCount ? value.toLocaleString("en") : value.toFixed(3);
}

const slider = document.getElementById("confidence");
if (slider) {
  const stops = JSON.parse(document.getElementById("slider").textContent);
  const table = document.getElementById("classes");
  const move = () => {
    const stop = slider.valueAsNumber;
    const threshold = document.getElementById("threshold");
    threshold.dataset.value = stops.confidence[stop];
    threshold.textContent = Number(stops.confidence[stop].toPrecision(4));
    slider.setAttribute("aria-valuetext", threshold.textContent);
    for (const [name, values] of Object.entries(stops.overall)) {
      show(document.getElementById(name), values[stop], !name.includes("_"));
    }
    for (const row of table.tBodies[0].rows) {
      const [tp, fp, objects] = [stops.tp[stop], stops.fp[stop], stops.objects].map((all) => all[row.dataset.row]);
      const scores = [tp / (tp + fp), tp / objects, (2 * tp) / (tp + fp + objects)];
      scores.forEach((score, column) => show(row.cells[row.cells.length - 3 + column], score));
    }
  };
  slider.addEventListener("input", move);
  slider.addEventListener("change", () => sortRows(table));
  move();

  document.getElementById("filter")?.addEventListener("input", (event) => {
    const wanted = event.target.value.toLowerCase();
    for (const row of table.tBodies[0].rows) row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
  });
}
