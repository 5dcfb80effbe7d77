// The Manhattan plot. Its x is in Mb, with the chromosomes end to end.

const MAX_PEAKS = 1500, CLICK_RADIUS_PIXELS = 7, MAX_CHOICES = 12, VARIANT_SIZE_PIXELS = 3.5;

const genome = (() => {
  const spans = run.chromosomes.map(({ position }) => [findMin(position) / 1e6, findMax(position) / 1e6]);
  const gap = spans.reduce((sum, [first, last]) => sum + last - first, 0.001) / 200, parts = new Map();
  let end = 0;
  run.chromosomes.forEach((chromosome, index) => {
    const [first, last] = spans[index], shift = end + gap - first;
    parts.set(chromosome.name, { ...chromosome, shift, start: first + shift, end: (end = last + shift) });
  });
  const top = findMax(run.chromosomes.map(({ log_p }) => findMax(log_p) / 10), 1 - Math.log10(run.threshold));
  const isSqrtScale = top > 60;  // a few huge peaks would flatten the rest
  const scaleY = isSqrtScale ? Math.sqrt : (value) => value;
  return { parts, range: [0, end + gap], isSqrtScale, scaleY, top: 1.08 * scaleY(top) };
})();

const convertToGenomeX = (chromosome, position) => position / 1e6 + genome.parts.get(chromosome).shift;

const computePeaks = (selectedSignals) => selectedSignals
  .map((signal) => ({ signal, x: convertToGenomeX(signal.chromosome, signal.position), y: genome.scaleY(signal.marginal_neg_log10_p) }))
  .sort((a, b) => a.y - b.y);

function createGenomeAxis([from, to]) {
  const visibleParts = [...genome.parts.values()].filter(({ start, end }) => start <= to && end >= from);
  if (visibleParts.length !== 1) {
    const middles = visibleParts.map(({ start, end }) => (Math.max(start, from) + Math.min(end, to)) / 2);
    return createAxis("Chromosome", { tickvals: middles, ticktext: visibleParts.map(({ name }) => escapeMarkup(name)), tickangle: 0 });
  }
  const [{ name, shift }] = visibleParts, unit = 10 ** Math.floor(Math.log10((to - from) / 2));
  const step = unit * ((to - from) / unit > 10 ? 2 : 1), ticks = [];
  for (let index = Math.max(Math.ceil((from - shift) / step), 0); index * step + shift <= to && ticks.length < 30; index++) {
    ticks.push(Number((index * step).toPrecision(12)));
  }
  return createAxis(`Chromosome ${name} (Mb)`, { tickvals: ticks.map((mb) => mb + shift), ticktext: ticks.map(String) });
}

// The thinned variants of each chromosome that lie in the x range.
const getVariantSeries = ([from, to]) => [...genome.parts.values()].map(({ name, position, log_p, shift }, index) => ({
  chromosome: name,
  color: index % 2 ? "#b3bdc9" : "#7d8da1",
  points: position.map((basePair, row) => ({ x: basePair / 1e6 + shift, y: genome.scaleY(log_p[row] / 10) }))
    .filter(({ x }) => x >= from && x <= to),
})).filter(({ points }) => points.length);

// One path of short strokes draws far faster than a marker for each variant. The style sheet rounds them into dots.
function createVariantPath({ points, color }) {
  const path = points.map(({ x, y }) => `M${x.toFixed(4)},${(y - genome.top / 1000).toFixed(3)}V${y.toFixed(3)}`).join("");
  return { type: "path", path, layer: "below", line: { color, width: VARIANT_SIZE_PIXELS } };
}

// A saved plot has no style sheet, so its variants are markers.
function replacePathsWithMarkers({ data, layout }) {
  const traces = getVariantSeries(layout.xaxis.range).map(({ points, color }) => ({
    x: points.map(({ x }) => x), y: points.map(({ y }) => y), mode: "markers", showlegend: false, marker: { color, size: VARIANT_SIZE_PIXELS },
  }));
  const shapes = layout.shapes.filter(({ type }) => type !== "path").map((shape) => ({ ...shape, layer: "above" }));
  return { data: [...traces, ...data], layout: { ...layout, shapes } };
}

async function drawManhattan(selectedSignals, zoom) {
  const range = zoom ?? genome.range;
  const inView = computePeaks(selectedSignals).filter(({ x }) => x >= range[0] && x <= range[1]);
  const peaks = inView.slice(-MAX_PEAKS);
  const traces = [false, true].map((isFlagged) => {
    const subset = peaks.filter((peak) => peak.signal.codes.length > 0 === isFlagged);
    return {
      name: isFlagged ? "lead of a flagged signal" : "lead",
      showlegend: true,
      x: subset.map(({ x }) => x),
      y: subset.map(({ y }) => y),
      text: subset.map(({ signal }) => [[signal.lead, signal.nearest_gene ?? ""].join(" "), signal.locus,
        `P = ${signal.marginal_p}; signal ${signal.signal} of ${loci.get(signal.locus).n_signals}`].map(escapeMarkup).join("<br>")),
      marker: {
        symbol: isFlagged ? "square" : "diamond", size: peaks.length > 200 ? 6 : 9,
        color: colours.signals[Number(isFlagged)], line: { color: "white", width: 0.5 },
      },
    };
  });
  const ticks = [0, 10, 25, 50, 100, 200, 400, 1000, 2500, 10000, 50000].filter((value) => !value || value > genome.top ** 2 / 150);
  await drawChart("manhattan", traces, {
    height: 300,
    xaxis: { ...createGenomeAxis(range), range: [...range] },
    yaxis: createAxis(genome.isSqrtScale ? "−log₁₀ P (square-root scale)" : "−log₁₀ P", {
      range: [0, genome.top], fixedrange: true, ...(genome.isSqrtScale && { tickvals: ticks.map(Math.sqrt), ticktext: ticks.map(String) }),
    }),
    legend: LEGEND,
    shapes: [...getVariantSeries(range).map(createVariantPath), createHorizontalLine(genome.scaleY(-Math.log10(run.threshold)))],
  });
  bindZoomToAddress("manhattan", "window");
  const truncationNote = inView.length > peaks.length ? ` The strongest ${formatNumber(peaks.length)} of ${formatNumber(inView.length)} leads in view are marked.` : "";
  getElement("manhattan-hint").textContent = `Click a peak to open its locus, and drag to zoom. Variants are thinned.${truncationNote}`;
  getElement("choices").hidden = true;
}

// The names of the loci that a click selects, whatever the filters: those with a lead under it, or else those that span
// its x. Only the chromosome of the nearest point counts, since a few pixels can reach the next one.
function findClickedLoci({ target, clientX, clientY }) {
  const box = target.getBoundingClientRect();
  const [from, to] = getElement("manhattan").layout.xaxis.range;
  const getPixelOffset = (x) => box.left + (box.width * (x - from)) / (to - from) - clientX;
  const getDistance = ({ x, y }) => Math.hypot(getPixelOffset(x), box.bottom - (box.height * y) / genome.top - clientY);
  const peaks = computePeaks(signals).map((peak) => ({ ...peak.signal, distance: getDistance(peak) }));
  const variantSeries = getVariantSeries([from, to])
    .map(({ chromosome, points }) => ({ chromosome, distance: findMin(points.map(getDistance)) }));
  const byDistance = (a, b) => a.distance - b.distance;
  const chromosome = [...peaks, ...variantSeries].sort(byDistance)[0]?.chromosome;
  const nearbyPeaks = peaks.filter((peak) => peak.chromosome === chromosome && peak.distance <= CLICK_RADIUS_PIXELS).sort(byDistance);
  const spansClick = (locus) => locus.chromosome === chromosome &&
    getPixelOffset(convertToGenomeX(chromosome, locus.start)) <= CLICK_RADIUS_PIXELS / 2 &&
    getPixelOffset(convertToGenomeX(chromosome, locus.end)) >= -CLICK_RADIUS_PIXELS / 2;
  return [...new Set((nearbyPeaks.length ? nearbyPeaks : allLoci.filter(spansClick)).map(({ locus }) => locus))];
}

function handleManhattanClick(event) {
  if (!event.target.matches(".nsewdrag")) return;
  const names = findClickedLoci(event);
  getElement("genome").focus({ preventScroll: true });
  if (names.length === 1) return navigate(selectLocus(names[0]));
  const links = names.slice(0, MAX_CHOICES)
    .map((name) => createLink(`${name} (${loci.get(name)?.signals[0].lead ?? "no signal"})`, selectLocus(name)));
  const overflowHint = names.length > links.length ? "Zoom in for the rest." : "";
  getElement("choices").replaceChildren(`${formatNumber(names.length)} loci are here:`, ...links, overflowHint);
  getElement("choices").hidden = !names.length;
  links[0]?.focus();
}
