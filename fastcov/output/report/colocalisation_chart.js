// Two traits' associations and PIPs, and their shared set, on one axis of position.

const TRACK_GAP = 14;
const HEADING_HEIGHT = 20;

function createTrackTraces(points, field, yaxis, sharedPositions, { colours, min_labelled_pip: minPip }) {
  const classifyPoint = ({ position, pip }) => (sharedPositions.has(position) ? "shared" : pip >= minPip ? "likely" : "neutral");
  const describePoint = ({ id, position, pip }) => `${escapeMarkup(id ?? formatNumber(position))}<br>PIP ${formatProbability(pip)}`;
  const groups = Object.groupBy(points.filter((point) => point[field] !== null), classifyPoint);
  return ["neutral", "likely", "shared"].filter((kind) => groups[kind]).map((kind) => ({
    yaxis,
    x: groups[kind].map(({ position }) => position / 1e6),
    y: groups[kind].map((point) => point[field]),
    text: groups[kind].map(describePoint),
    marker: { color: colours[kind], size: kind === "neutral" ? 5 : 7, symbol: kind === "shared" ? "diamond" : "circle" },
  }));
}

// `view` is a pair's data block, `range` the x range in Mb or null, and `style` has the run's colours.
function drawTracks(view, chromosome, range, style) {
  const members = convertColumnsToRows(view.shared_set).filter(({ position }) => position !== null);
  const sharedPositions = new Set(members.map(({ position }) => position));
  const panels = view.tracks.flatMap(({ name, label, points }) => {
    const rows = convertColumnsToRows(points);
    return [
      { heading: name, title: label, height: 140, points: rows, field: "association" },
      { title: "PIP", height: 70, points: rows, field: "pip" },
    ];
  });
  if (members.length) {
    const points = members.map(({ probability, ...member }) => ({ ...member, pip: probability }));
    panels.push({ heading: "If the cause is shared", title: "PIP", height: 70, points, field: "pip" });
  }
  const getExtent = ({ heading, height }) => TRACK_GAP + (heading ? HEADING_HEIGHT : 0) + height;
  const totalHeight = panels.reduce((sum, panel) => sum + getExtent(panel), 0);
  const positions = view.tracks.flatMap(({ points }) => points.position).map((position) => position / 1e6);
  const margin = Math.max(findMax(positions) - findMin(positions), 1e-3) * 0.02;
  const layout = {
    height: totalHeight + 70,
    legend: { ...LEGEND, x: 1, xanchor: "right", yanchor: "top" },
    annotations: [],
    xaxis: createAxis(`Chromosome ${chromosome} (Mb)`, {
      anchor: `y${panels.length}`, range: range ?? [findMin(positions) - margin, findMax(positions) + margin],
    }),
  };
  const traces = [];
  let bottom = totalHeight;
  panels.forEach((panel, index) => {
    const suffix = index ? index + 1 : "";
    const maximum = findMax(panel.points.map((point) => point[panel.field]), 0.001);
    bottom -= getExtent(panel);
    const domain = [bottom / totalHeight, (bottom + panel.height) / totalHeight];
    layout[`yaxis${suffix}`] = createAxis(panel.title, { domain, range: [-0.06 * maximum, 1.1 * maximum], fixedrange: true, nticks: 4 });
    if (panel.heading) {
      layout.annotations.push({
        text: escapeMarkup(panel.heading), font: { weight: 600 }, showarrow: false,
        xref: "paper", x: 0, xanchor: "left", yref: "paper", y: domain[1], yanchor: "bottom",
      });
    }
    traces.push(...createTrackTraces(panel.points, panel.field, `y${suffix}`, sharedPositions, style));
  });
  const createKey = (name, marker) => ({ name, marker, x: [null], y: [null], showlegend: true });
  traces.push(createKey(`PIP ≥ ${style.min_labelled_pip}`, { color: style.colours.likely }));
  if (members.length) traces.push(createKey("in the shared set", { color: style.colours.shared, symbol: "diamond" }));
  return drawChart("tracks", traces, layout);
}
