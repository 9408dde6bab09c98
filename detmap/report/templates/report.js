"use strict";
const byText = new Intl.Collator(undefined, { numeric: true }).compare;

function sortRows(table) {
  const header = table.querySelector("th[aria-sort]");
  if (!header) return;
  const sign = header.getAttribute("aria-sort") === "ascending" ? 1 : -1;
  const body = table.tBodies[0];
  const rows = [...body.rows].sort((...pair) => {
    const [first, second] = pair.map((row) => row.cells[header.cellIndex]);
    const [a, b] = [first.dataset.value, second.dataset.value];
    if (a === undefined) return sign * byText(first.textContent, second.textContent);
    return (a === "") - (b === "") || sign * (a - b); // undefined figures go last either way
  });
  body.append(...rows);
}

for (const header of document.querySelectorAll(".sortable th")) {
  header.addEventListener("click", () => {
    const table = header.closest("table");
    const direction = header.getAttribute("aria-sort") === "ascending" ? "descending" : "ascending";
    table.querySelector("th[aria-sort]")?.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", direction);
    sortRows(table);
  });
}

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
