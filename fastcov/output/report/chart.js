// Charts, on plotly.js. They are drawn for white paper, as they are saved and printed; the dark theme is in the styles.

const FOREGROUND_COLOUR = "#333333";
const PRINT_WIDTH = 960;
const TITLE_HEIGHT = 30;
const LEGEND = { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false, bgcolor: "rgba(0,0,0,0)" };
const CHART_OPTIONS = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d"]],
  doubleClick: false,
  showTips: false,
};

// plotly.js reads a few HTML tags in any text.
const escapeMarkup = (text) => String(text).replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

const createAxis = (title, overrides = {}) => ({
  title: { text: escapeMarkup(title), standoff: 8 }, showgrid: false, zeroline: false, showline: true, linecolor: FOREGROUND_COLOUR,
  ticks: "outside", ticklen: 4, tickcolor: FOREGROUND_COLOUR, automargin: true, exponentformat: "none", ...overrides,
});

const createGuideLine = (x0, y0, x1, y1, overrides = {}) =>
  ({ type: "line", x0, y0, x1, y1, layer: "below", line: { color: "#888888", width: 1, dash: "dash" }, ...overrides });
const createHorizontalLine = (y) => createGuideLine(0, y, 1, y, { xref: "paper" });

async function drawChart(id, traces, layout) {
  getElement(id).style.height = `${layout.height}px`;
  await Plotly.react(id, traces.map((trace) => ({ mode: "markers", hoverinfo: "text", showlegend: false, ...trace })), {
    font: { family: "system-ui, sans-serif", size: 12, color: FOREGROUND_COLOUR },
    margin: { l: 64, r: 16, t: 26, b: 44 },
    paper_bgcolor: "white",
    plot_bgcolor: "rgba(0,0,0,0)",
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", bordercolor: "#888888", font: { color: FOREGROUND_COLOUR } },
    modebar: { bgcolor: "rgba(0,0,0,0)", color: "#888888", activecolor: "#2f81d6" },
    ...layout,
  }, CHART_OPTIONS);
}

// Stores the chart's x range in the URL fragment, under `key`.
function bindZoomToAddress(id, key) {
  const chart = getElement(id);
  chart.removeAllListeners("plotly_relayout");
  chart.on("plotly_relayout", (changes) => {
    if (Object.keys(changes).some((getName) => getName.startsWith("xaxis.range"))) {
      navigate({ [key]: chart.layout.xaxis.range.map((end) => Number(end.toFixed(6))).join(",") });
    }
  });
}

// Adds buttons to the element `${id}-tools` that save the chart `id`. A saved file lacks the page's headings and styles,
// so it gets a title, and `adaptFigure` may change its `data` and `layout`.
function addSaveButtons(id, getFileName, getTitle = () => document.title, adaptFigure = (figure) => figure) {
  const saveChart = (format) => {
    const chart = getElement(id);
    const { data, layout } = adaptFigure({ data: chart.data, layout: chart.layout });
    const title = {
      text: escapeMarkup(getTitle()), font: { size: 13 }, automargin: true, pad: { t: 8, l: 8, b: 8 },
      xref: "container", x: 0, xanchor: "left", yref: "container", y: 1, yanchor: "top",
    };
    // The title's automatic margin is added to `margin.t`, but not to the larger margin that a wrapped legend needs.
    const plotTop = chart.querySelector(".nsewdrag").getBoundingClientRect().top - chart.getBoundingClientRect().top;
    return Plotly.downloadImage({ data, layout: { ...layout, title, margin: { ...layout.margin, t: plotTop } } }, {
      format, filename: getFileName(), width: chart.clientWidth, height: chart.clientHeight + TITLE_HEIGHT, scale: format === "png" ? 3 : 1,
    });
  };
  getElement(`${id}-tools`).append(...["png", "svg"].map((format) => createButton(`Save ${format.toUpperCase()}`, () => saveChart(format))));
}

const getVisibleCharts = () => [...document.querySelectorAll(".js-plotly-plot")].filter((chart) => chart.offsetParent);

addEventListener("beforeprint", () => {
  for (const chart of getVisibleCharts()) {
    Plotly.relayout(chart, { width: chart.closest(".columns") ? PRINT_WIDTH / 2 - 12 : PRINT_WIDTH });
  }
});
addEventListener("afterprint", () => {
  for (const chart of getVisibleCharts()) Plotly.relayout(chart, { width: null, autosize: true });
});
