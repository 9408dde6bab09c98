// The table of classes. A screen lists only the first rows until all are asked for, and print has them all.
const classTable = byId("classes");
const LIVE_COLUMNS = { ...(Array.isArray(data.start) && { threshold: figure }), tp: count, fp: count, fn: count, precision: figure, recall: figure, f1: figure };
let mostRows = 100;

function setCell(cell, value, format) {
  const text = format(value);
  cell.dataset.value = Number.isFinite(value) ? value : "";
  if (cell.textContent !== text) cell.textContent = text;
  return cell;
}

const classRows = data.classes.flatMap(({ name, objects, ap, listed }, label) => {
  if (!listed) return [];
  const live = Object.keys(LIVE_COLUMNS).map(() => element("td"));
  const head = element("td", { class: "text" }, link(() => explore(mistakesOf(label)), isolated(name)));
  const fixed = [setCell(element("td"), objects, count), ...ap.map((value) => setCell(element("td"), value, figure))];
  return [{ label, live, row: element("tr", {}, head, ...fixed, ...live) }];
});

function listClasses() {
  const wanted = byId("filter").value.toLowerCase();
  let matches = 0;
  for (const row of [...classTable.tBodies[0].rows]) {
    const isWanted = row.cells[0].textContent.toLowerCase().includes(wanted);
    row.classList.toggle("unlisted", !isWanted || ++matches > mostRows);
  }
  byId("all-classes").hidden = matches <= mostRows;
  byId("all-classes").textContent = `These are the first ${mostRows}. List all ${count(matches)}`;
}

function showClasses(point) {
  const columns = Object.entries(LIVE_COLUMNS);
  for (const { label, live } of classRows) columns.forEach(([name, format], at) => setCell(live[at], point.classes[label][name], format));
  sortRows(classTable);
  listClasses();
}

classTable.tBodies[0].append(...classRows.map(({ row }) => row));
filled(classTable, { onsorted: listClasses });
filled(byId("filter"), { oninput: listClasses });
byId("all-classes").addEventListener("click", () => {
  mostRows = Infinity;
  listClasses();
});
