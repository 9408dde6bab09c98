// Pictures with outlines, small in a gallery and large in a dialog.
// A view is {exhibit, caption, marks}. A mark is {outcome, text, lines, faint}, and its outcome is its CSS class.
const pathOf = (lines) => lines.map((line) => `M${line.join(" ")}`).join("");

function drawView(svg, { exhibit, marks }) {
  const [width, height] = exhibit.frame;
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const paths = marks.map((mark) => shape("path", { class: `mark ${mark.outcome}${mark.faint ? " faint" : ""}`, d: pathOf(mark.lines) }));
  const ground = { width, height, class: "ground" };
  const backdrop = exhibit.picture ? shape("image", { ...ground, href: exhibit.picture, preserveAspectRatio: "none" }) : shape("rect", ground);
  svg.replaceChildren(backdrop, ...paths);
  return paths;
}

function distanceToOutline(lines, x, y) {
  let least = Infinity;
  for (const line of lines) {
    for (let at = 0; at + 3 < line.length; at += 2) {
      const [dx, dy, px, py] = [line[at + 2] - line[at], line[at + 3] - line[at + 1], x - line[at], y - line[at + 1]];
      const along = Math.max(0, Math.min(1, (px * dx + py * dy) / (dx * dx + dy * dy) || 0));
      least = Math.min(least, Math.hypot(px - along * dx, py - along * dy));
    }
  }
  return least;
}

const viewer = { views: [], at: 0, paths: [] };

function pickMarks(places) {
  const { marks } = viewer.views[viewer.at];
  viewer.paths.forEach((path, place) => path.classList.toggle("picked", places.includes(place)));
  const names = places.map((place) => `${marks[place].outcome}: ${marks[place].text}`);
  byId("picked").textContent = names.join("; ") || "Touch an outline, or choose one from the list.";
}

// The nearest outline is meant, whatever is drawn above it. Outlines that coincide there are all named.
function pickNearest(event) {
  const toImage = byId("stage").getScreenCTM().inverse();
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toImage);
  const distances = viewer.views[viewer.at].marks.map((mark) => distanceToOutline(mark.lines, x, y));
  const reach = Math.min(...distances) + toImage.a;
  pickMarks([...distances.keys()].filter((place) => distances[place] <= reach));
}

function openViewer(views, at) {
  const view = views[at];
  if (!view) return;
  Object.assign(viewer, { views, at, paths: drawView(byId("stage"), view) });
  byId("viewer-name").textContent = view.exhibit.name;
  byId("viewer-caption").textContent = `${at + 1} of ${views.length}: ${view.caption}`;
  const entries = view.marks.map((mark, place) => {
    const pick = () => pickMarks([place]);
    const key = element("span", { class: `key ${mark.outcome}` }, mark.outcome);
    return element("li", {}, element("button", { type: "button", onclick: pick, onfocus: pick }, key, " ", isolated(mark.text)));
  });
  const isFaint = (place) => Boolean(view.marks[place].faint);
  byId("marks").replaceChildren(...[...entries.keys()].sort((a, b) => isFaint(a) - isFaint(b)).map((place) => entries[place]));
  pickMarks([]);
  if (!byId("viewer").open) byId("viewer").showModal();
  if (!byId("viewer").contains(document.activeElement)) byId("close").focus();
}

function showGallery(container, views, most = 12) {
  const figures = views.slice(0, most).map((view, at) => {
    const svg = shape("svg", { "aria-hidden": "true" });
    drawView(svg, view);
    const attributes = { type: "button", "aria-label": `Open ${view.exhibit.name}`, onclick: () => openViewer(views, at) };
    const caption = element("figcaption", {}, isolated(view.exhibit.name), element("small", {}, view.caption));
    return element("figure", {}, element("button", attributes, svg), caption);
  });
  const showMore = () => {
    showGallery(container, views, most + 24);
    container.children[most].firstChild.focus();
  };
  const more = views.length > most ? [link(showMore, `Show more (${count(views.length - most)} to go)`)] : [];
  container.replaceChildren(...figures, ...more);
}

const stepViewer = (step) => openViewer(viewer.views, viewer.at + step);
filled(byId("stage"), { onpointermove: pickNearest, onpointerdown: pickNearest });
filled(byId("previous"), { onclick: () => stepViewer(-1) });
filled(byId("next"), { onclick: () => stepViewer(1) });
filled(byId("close"), { onclick: () => byId("viewer").close() });
byId("viewer").addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) stepViewer(step);
});
