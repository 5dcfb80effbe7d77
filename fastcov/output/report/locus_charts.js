// The charts of a locus. `data` is what `loadLocus` returns.

const computeR2 = (r) => (r === null ? null : r ** 2);
const getR2Bin = (r2) => colours.edges.filter((edge) => r2 >= edge).length;
const getBinStyle = (colour, bin) => (bin ? { color: colour, opacity: colours.strengths[bin - 1] } : { color: colours.neutral, opacity: 0.7 });
const createLegendEntry = (name, marker, overrides = {}) => ({ x: [null], y: [null], name, marker: { size: 8, ...marker }, showlegend: true, ...overrides });
const CHECK_LAYOUT = { height: 335, margin: { l: 64, r: 16, t: 52, b: 44 } };  // a legend fits below the mode bar
const TRIANGLE = { symbol: "triangle-up", size: 9, line: { color: FOREGROUND_COLOUR, width: 0.7 } };

function describePoint(data, point, r2 = null) {
  const location = data.has_positions ? `${data.chromosome}:${formatNumber(point.position)}` : "";
  const figures = [point.log_p === null ? "untested" : `−log₁₀ P = ${point.log_p}`,
    point.pip || point.isCore ? `PIP ${formatProbability(point.pip)}${getConditionalMark(data.signals[0])}` : "", r2 === null ? "" : `r² ${r2.toFixed(2)}`];
  return [point.id, location, figures.filter(Boolean).join("; ")].filter(Boolean).map(escapeMarkup).join("<br>");
}

// `locatePoint` returns a point's x and y, and the `signal` whose lead it has `r2` with. Strong LD is drawn last.
function groupTracesByLd(data, locatePoint) {
  const groups = new Map();
  for (const point of data.points) {
    const { x, y, signal, r2 } = locatePoint(point), bin = getR2Bin(r2), key = bin && 1000 * bin + signal.signal;
    if (x === null || y === null) continue;
    if (!groups.has(key)) groups.set(key, { x: [], y: [], text: [], marker: { size: 6, ...getBinStyle(getSignalColour(signal), bin) } });
    const trace = groups.get(key);
    trace.x.push(x);
    trace.y.push(y);
    trace.text.push(describePoint(data, point, r2));
  }
  return [...groups].sort(([a], [b]) => a - b).map(([, trace]) => trace);
}

function createLdLegend(colour) {
  const edges = [0, ...colours.edges, 1];
  return edges.slice(1).map((edge, bin) => createLegendEntry(bin ? `${edges[bin]}–${edge}` : `r² < ${edge}, or no LD`, getBinStyle(colour, bin)));
}

const createLeadTrace = (data, signal, y) => ({
  mode: "markers+text", x: [signal.point.x], y: [y], textposition: "top center", cliponaxis: true,
  text: [data.signals.length > 1 ? String(signal.signal) : escapeMarkup(signal.lead)], hovertext: [describePoint(data, signal.point)],
  marker: { symbol: "diamond", size: 11, color: getSignalColour(signal), line: { color: FOREGROUND_COLOUR, width: 1 } },
});

const createLogPAxis = (title, values, overrides) =>
  createAxis(title, { range: [0, 1.14 * findMax(values, -Math.log10(run.threshold))], fixedrange: true, ...overrides });
const createPositionAxis = (data, range, overrides) =>
  createAxis(data.has_positions ? `Chromosome ${data.chromosome} (Mb)` : "Variant", { range: [...range], ...overrides });

function createAssociationTraces(data) {
  const findBestLead = (point) => data.signals.map((signal, index) => ({ signal, r2: computeR2(point.signals[index].marginal_r) }))
    .reduce((a, b) => (b.r2 > a.r2 ? b : a));
  return [
    ...groupTracesByLd(data, (point) => ({ x: point.x, y: point.log_p, ...findBestLead(point) })),
    ...data.signals.map((signal) => createLeadTrace(data, signal, signal.point.log_p)),
  ];
}

// Tested points and untested ones, as two traces.
function createPointTraces(data, points, y, color, tested, overrides) {
  return [tested, TRIANGLE].map((marker) => {
    const subset = points.filter((point) => (point.log_p === null) === (marker === TRIANGLE));
    return { x: subset.map(({ x }) => x), y: subset.map(y), text: subset.map((point) => describePoint(data, point)), marker: { color, ...marker }, ...overrides };
  });
}

function createSetTraces(data, set) {
  const sets = data.signals.map((signal) => signal.members.filter((member) => member[`in_${set}`]).map(({ point }) => point));
  const memberPoints = new Set(sets.flat()), pip = (point) => point.pip;
  return [
    ...createPointTraces(data, data.points.filter((point) => !memberPoints.has(point)), pip, colours.neutral, { size: 5 }, { yaxis: "y2" }),
    ...data.signals.flatMap((signal, index) => {
      const color = getSignalColour(signal), tick = { symbol: "line-ns", size: 10, line: { color, width: 1.5 } };
      const positions = sets[index].map(({ x }) => x);
      return [
        ...createPointTraces(data, sets[index], pip, color, { size: 7 }, { yaxis: "y2" }),
        { mode: "lines", x: [findMin(positions), findMax(positions)], y: [index, index], line: { color, width: 0.7 }, hoverinfo: "skip", yaxis: "y3" },
        ...createPointTraces(data, sets[index], () => index, color, tick, { yaxis: "y3", name: `set ${signal.signal}` }),
      ];
    }),
  ];
}

function createGeneTrack(rows, [from, to]) {
  const genes = rows.flatMap((row, y) => row.map((gene) => ({ ...gene, y, start: gene.start / 1e6, end: gene.end / 1e6 })))
    .filter(({ start, end }) => !(end < from || start > to));
  const getLabelX = ({ start, end, text }) => {
    const half = 0.0046 * text.length * (to - from), centre = start ? (Math.max(start, from) + Math.min(end, to)) / 2 : (from + to) / 2;
    return Math.min(Math.max(centre, from + half), to - half);
  };
  const path = genes.filter(({ start }) => start).map(({ start, end, y, exon_starts: starts, exon_ends: ends }) => {
    const exons = starts.length ? starts.map((first, index) => [first / 1e6, ends[index] / 1e6]) : [[start, end]];
    return `M${start},${y}H${end}${exons.map(([a, b]) => `M${a},${y - 0.13}H${b}V${y + 0.13}H${a}Z`).join("")}`;
  }).join("");
  return {
    shapes: path ? [{ type: "path", path, yref: "y4", fillcolor: "#7d8da1", line: { color: "#7d8da1", width: 1 } }] : [],
    trace: {
      mode: "text", yaxis: "y4", hoverinfo: "skip", textfont: { size: 11, style: "italic" },
      x: genes.map(getLabelX), y: genes.map(({ y }) => y + 0.48), text: genes.map(({ text }) => escapeMarkup(text)),
    },
  };
}

function drawRegion(data, set, range) {
  const GAP = 18, heights = [240, 130, Math.max(26 * data.signals.length, 64), ...(data.genes ? [30 * Math.max(data.genes.length, 2)] : [])];
  const total = heights.reduce((sum, height) => sum + height + GAP, -GAP);
  const domains = heights.map((height, index) => {
    const top = total - heights.slice(0, index).reduce((sum, above) => sum + above + GAP, 0);
    return [(top - height) / total, top / total];
  });
  const createTrackAxis = (title, rows, index, overrides) => createAxis(title, { domain: domains[index], range: [rows - 0.2, -0.6], fixedrange: true, ticks: "", ...overrides });
  const genes = data.genes && createGeneTrack(data.genes, range), topPip = findMax(data.points.map(({ pip }) => pip), 0.001);
  const key = [
    ...createLdLegend(colours.signals[0]),
    ...data.signals.map((signal) => createLegendEntry(escapeMarkup(data.signals.length > 1 ? `${signal.signal}: ${signal.lead}` : "lead"),
      { symbol: "diamond", color: getSignalColour(signal), line: { color: FOREGROUND_COLOUR, width: 1 } })),
    ...(data.points.some(({ log_p }) => log_p === null) ? [createLegendEntry("untested", { ...TRIANGLE, color: "white" })] : []),
  ];
  const isConditional = data.signals.some((signal) => signal.conditional);
  const footnote = { text: CONDITIONAL_FOOTNOTE, xref: "paper", yref: "paper", x: 0, y: 0, xanchor: "left", yanchor: "top", yshift: -46, showarrow: false, font: { size: 11 } };
  return drawChart("region", [...createAssociationTraces(data), ...createSetTraces(data, set), ...(genes ? [genes.trace] : []), ...key], {
    height: total + 104,
    margin: { l: 72, r: 16, t: 36, b: 68 },
    legend: LEGEND,
    xaxis: createPositionAxis(data, range, { anchor: `y${heights.length}` }),
    yaxis: createLogPAxis("Marginal −log₁₀ P", data.points.map(({ log_p }) => log_p), { domain: domains[0] }),
    yaxis2: createAxis(isConditional ? "PIP*" : "PIP", { domain: domains[1], range: [-0.06 * topPip, 1.1 * topPip], fixedrange: true }),
    yaxis3: createTrackAxis(set === "corrected" ? "Sets" : set.replace("_", "-"), data.signals.length, 2,
      { tickvals: data.signals.map((_, index) => index), ticktext: data.signals.map(({ signal }) => String(signal)) }),
    ...(genes && { yaxis4: createTrackAxis("Genes", Math.max(data.genes.length, 2), 3, { showticklabels: false }) }),
    shapes: [createHorizontalLine(-Math.log10(getLocusThreshold(data))), ...(genes?.shapes ?? [])],
    annotations: isConditional ? [footnote] : [],
  });
}

function drawConditional(data, signal, range) {
  const getSignalValues = (point) => point.signals[signal.signal - 1];
  const traces = groupTracesByLd(data, (point) => ({ x: point.x, y: getSignalValues(point).log_p, signal, r2: computeR2(getSignalValues(point).r) }));
  return drawChart("conditional", [...traces, createLeadTrace(data, signal, getSignalValues(signal.point).log_p), ...createLdLegend(getSignalColour(signal))], {
    height: 280,
    margin: { l: 72, r: 16, t: 36, b: 44 },
    legend: LEGEND,
    xaxis: createPositionAxis(data, range),
    yaxis: createLogPAxis("Conditional −log₁₀ P", data.points.map((point) => getSignalValues(point).log_p)),
    shapes: [createHorizontalLine(-Math.log10(getLocusThreshold(data)))],
  });
}

function drawCurve(signal) {
  const { curve } = signal, color = getSignalColour(signal), getColumn = (index) => curve.map((point) => point[index]);
  const from = findMin([0.5, ...getColumn(0)]), line = { mode: "lines", x: getColumn(0), hoverinfo: "skip" };
  // Each mark is the set's own coverage. The curve is the standard rule's, so the corrected set need not lie on it.
  const marks = [["standard", "square", "white", 11], ["corrected", "circle", color, 7]]
    .filter(([set]) => signal[`${set}_coverage`] !== null)
    .map(([set, symbol, fill, size]) => createLegendEntry(
      `${set} set: ${formatPercent(signal[`${set}_coverage`])}`,
      { symbol, size, color: fill, line: { color: FOREGROUND_COLOUR, width: 1 } },
      { x: [signal[`${set}_threshold`]], y: [signal[`${set}_coverage`]], hoverinfo: "x+y", cliponaxis: false },
    ));
  return drawChart("curve", [
    { ...line, y: getColumn(2), line: { width: 0 } },
    { ...line, y: getColumn(3), line: { width: 0 }, fill: "tonexty", fillcolor: `${color}40` },
    { ...line, y: getColumn(1), line: { color }, hoverinfo: "x+y" },
    ...marks,
  ], {
    ...CHECK_LAYOUT,
    legend: LEGEND,
    xaxis: createAxis(curve.length ? "Threshold" : "Threshold (coverage is unknown)", { fixedrange: true }),
    yaxis: createAxis("Coverage over repeats", { fixedrange: true }),
    shapes: [createGuideLine(from, from, 1, 1), createHorizontalLine(info.settings.coverage)],
  });
}

function drawExpected(data, signal) {
  const traces = groupTracesByLd(data, (point) => {
    const { z, r } = point.signals[signal.signal - 1];
    return { x: r === null ? null : r * signal.signal_z, y: z, signal, r2: computeR2(r) };
  });
  const values = [0, ...traces.flatMap(({ x, y }) => [...x, ...y])], [low, high] = [findMin(values), findMax(values, 1)];
  return drawChart("expected", traces, {
    ...CHECK_LAYOUT,
    xaxis: createAxis(traces.length ? "z expected from LD" : "The lead has no LD", { fixedrange: true }),
    yaxis: createAxis("Observed z", { fixedrange: true }),
    shapes: [createGuideLine(low, low, high, high)],
  });
}
