// The one threshold and the one subject that the whole page follows.
const state = { point: null, subject: mistakesOf(null) };
// An object that is never found is at minus infinity, which every threshold has to exceed.
const asThreshold = (written) => Math.max(Number(written), -Number.MAX_VALUE);
const opening = Array.isArray(data.start) ? data.start.map(asThreshold) : asThreshold(data.start);

function showSubject() {
  const { subject, point } = state;
  showExamples(subject, point);
  if (data.ranked) showCurves(subject.label, point);
  byId("target-class").textContent = className(subject.label);
  byId("everything").hidden = subject.title === mistakesOf(null).title;
}

function explore(subject) {
  state.subject = subject;
  showSubject();
  byId("explore").focus({ preventScroll: true });
  byId("explore").scrollIntoView();
}

function setThreshold(wanted, source) {
  const isByClass = Array.isArray(wanted);
  const threshold = runs.stops.length && !isByClass ? (runs.stops.find((stop) => stop >= wanted) ?? Infinity) : wanted;
  const point = (state.point = pointAt(threshold));
  if (source !== byId("threshold")) byId("threshold").value = Number.isFinite(threshold) ? threshold : "";
  if (source !== byId("slider") && !isByClass) byId("slider").value = Math.min(1000, (1000 * (threshold - scoreSpan[0])) / (scoreSpan[1] - scoreSpan[0]));
  byId("slider").setAttribute("aria-valuetext", isByClass ? "by class" : threshold);
  byId("threshold").placeholder = isByClass ? "by class" : "";
  byId("status").textContent = threshold === wanted ? "" : `There are too many scores to embed each, so the figures are for the next threshold above, ${threshold}.`;
  for (const name of ["tp", "fp", "fn"]) byId(name).textContent = count(point.pooled[name]);
  for (const name of ["precision", "recall", "f1"]) byId(`micro_${name}`).textContent = figure(point.pooled[name]);
  byId("macro_f1").textContent = figure(point.meanF1);
  for (const show of [showFindings, showClasses, showConfusion, showKinds, showSubject]) show(point);
}

// Of the thresholds that reach the target, the highest at which the other figure is best.
function reachTarget(event) {
  event.preventDefault();
  const [kind, least] = [byId("target-kind"), byId("target-value").valueAsNumber];
  const reaching = curveOf(state.subject.label).filter((each) => each[kind.value] >= least);
  const other = kind.value === "precision" ? "recall" : "precision";
  if (reaching.length) setThreshold(reaching.reduce((best, each) => (each[other] > best[other] ? each : best)).threshold);
  else byId("status").textContent = `No threshold gives ${kind.selectedOptions[0].text} of ${least} in ${className(state.subject.label)}, so it is unchanged.`;
}

byId("slider").addEventListener("input", ({ target }) => {
  setThreshold(Number((scoreSpan[0] + ((scoreSpan[1] - scoreSpan[0]) * target.valueAsNumber) / 1000).toPrecision(6)), target);
});
filled(byId("threshold"), {
  oninput: ({ target }) => Number.isFinite(target.valueAsNumber) && setThreshold(target.valueAsNumber, target),
  onblur: ({ target }) => (target.value = Number.isFinite(state.point.threshold) ? state.point.threshold : ""),
});
filled(byId("target"), { onsubmit: reachTarget });
filled(byId("reset"), { onclick: () => setThreshold(opening) });
filled(byId("everything"), { onclick: () => explore(mistakesOf(null)) });
setThreshold(opening);
