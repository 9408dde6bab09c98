// The library's counts at any threshold, from the columns that score_columns.py embeds.
const data = embedded("data");
const HIT = 5; // the slots before it are the kinds of false detection

function unpacked(columns) {
  const entries = Object.entries(columns).map(([name, { kind, bytes }]) => {
    const text = atob(bytes);
    const buffer = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) buffer[at] = text.charCodeAt(at);
    return [name, new globalThis[`${kind}Array`](buffer.buffer)];
  });
  return Object.fromEntries(entries);
}

const runs = unpacked(data.runs);
const pairs = unpacked(data.pairs);
const before = new Float64Array(runs.counts.length + 1);
runs.counts.forEach((value, at) => (before[at + 1] = before[at] + value));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const runOf = (label, slot) => [runs.starts[label * (HIT + 1) + slot], runs.starts[label * (HIT + 1) + slot + 1]];

// The first place from `low` on where falling `values` are under `least`.
function firstUnder(values, least, low = 0, high = values.length) {
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] >= least) low = middle + 1;
    else high = middle;
  }
  return low;
}

// A threshold is one number, or a list with one for each class.
const thresholdOf = (threshold, label) => (Array.isArray(threshold) ? threshold[label] : threshold);

const scored = (tp, fp, fn) => ({ tp, fp, fn, precision: tp / (tp + fp), recall: tp / (tp + fn), f1: (2 * tp) / (2 * tp + fp + fn) });

// Best first, each false detection takes the missed object that it overlaps most.
function confusedAt(threshold) {
  const [detections, objects, cells] = [new Set(), new Set(), new Map()];
  for (let at = 0; at < pairs.score.length; at++) {
    const [detection, object, actual, predicted] = [pairs.detection[at], pairs.object[at], pairs.actual[at], pairs.predicted[at]];
    const areOpen = pairs.score[at] >= thresholdOf(threshold, predicted) && pairs.foundAt[at] < thresholdOf(threshold, actual);
    if (!areOpen || detections.has(detection) || objects.has(object)) continue;
    detections.add(detection);
    objects.add(object);
    if (actual === predicted) continue;
    const key = `${actual} ${predicted}`;
    if (!cells.has(key)) cells.set(key, { actual, predicted, detections: [], objects: [] });
    cells.get(key).detections.push(detection);
    cells.get(key).objects.push(object);
  }
  return [...cells.values()].sort((a, b) => b.objects.length - a.objects.length || a.actual - b.actual || a.predicted - b.predicted);
}

function pointAt(threshold) {
  const kinds = Array(HIT).fill(0);
  const classes = data.classes.map(({ objects }, label) => {
    const kept = Array.from({ length: HIT + 1 }, (_, slot) => {
      const [first, end] = runOf(label, slot);
      return before[firstUnder(runs.scores, thresholdOf(threshold, label), first, end)] - before[first];
    });
    const tp = kept.pop();
    kept.forEach((value, slot) => (kinds[slot] += value));
    return { ...scored(tp, sum(kept), objects - tp), threshold: thresholdOf(threshold, label) };
  });
  const pooled = scored(...["tp", "fp", "fn"].map((name) => sum(classes.map((each) => each[name]))));
  const labelled = classes.filter((each) => each.tp + each.fn);
  const meanF1 = sum(labelled.map((each) => each.f1)) / labelled.length;
  return { threshold, classes, pooled, meanF1, kinds, confused: confusedAt(threshold) };
}

// The figures of a class, or of all if it is null, at each score that finds an object. Best first.
const curves = new Map();
function curveOf(label) {
  if (curves.has(label)) return curves.get(label);
  const labels = label === null ? [...data.classes.keys()] : [label];
  const finding = labels.flatMap((each) => [...runs.scores.subarray(...runOf(each, HIT))]);
  const stops = Float64Array.from(new Set(finding)).sort().reverse();
  const [hits, strays] = [new Float64Array(stops.length + 1), new Float64Array(stops.length + 1)];
  for (const each of labels) {
    for (let slot = 0; slot <= HIT; slot++) {
      const [first, end] = runOf(each, slot);
      for (let at = first; at < end; at++) {
        const under = firstUnder(stops, runs.scores[at]);
        (slot === HIT ? hits : strays)[stops[under - 1] === runs.scores[at] ? under - 1 : under] += runs.counts[at];
      }
    }
  }
  const objects = sum(labels.map((each) => data.classes[each].objects));
  let [tp, fp] = [0, 0];
  curves.set(label, Array.from(stops, (threshold, at) => Object.assign(scored((tp += hits[at]), (fp += strays[at]), objects - tp), { threshold })));
  return curves.get(label);
}
