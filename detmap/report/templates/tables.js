// Sort a table by the column whose head is pressed. A cell's data-value goes before its text.
const byText = new Intl.Collator(undefined, { numeric: true }).compare;

function sortRows(table) {
  const header = table.querySelector("th[aria-sort]");
  if (!header) return;
  const sign = header.getAttribute("aria-sort") === "ascending" ? 1 : -1;
  const body = table.tBodies[0];
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return { row, value: cell.dataset.value, text: cell.textContent };
  });
  keyed.sort((a, b) => {
    if (a.value === undefined) return sign * byText(a.text, b.text);
    return (a.value === "") - (b.value === "") || sign * (a.value - b.value); // undefined figures go last either way
  });
  body.replaceChildren(...keyed.map(({ row }) => row));
}

for (const header of document.querySelectorAll(".sortable thead th")) {
  header.addEventListener("click", () => {
    const table = header.closest("table");
    const direction = header.getAttribute("aria-sort") === "ascending" ? "descending" : "ascending";
    table.querySelector("th[aria-sort]")?.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", direction);
    sortRows(table);
    table.dispatchEvent(new Event("sorted"));
  });
}
