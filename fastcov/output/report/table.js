// Tables, on DataTables, and the export of their rows.

const PAGE_LENGTH = 25, MAX_SORT_KEYS = 3;
const tables = [];

// `format` returns text or elements for a value that is not missing. A column sorts by `field`, unless it has a `key`.
const defineColumn = (title, field, format = formatNumber, overrides = {}) => ({ title, field, format, ...overrides });
const defineTextColumn = (title, field, format = String, overrides = {}) => defineColumn(title, field, format, { isText: true, ...overrides });

// `sort` is a comma-separated list of fields, primary key first. A leading minus means descending order.
function prependSortKey(sort, field) {
  const [first, ...rest] = sort ? sort.split(",") : [];
  const previousKeys = [first, ...rest].filter((sortKey) => sortKey && sortKey.replace("-", "") !== field);
  return [first === field ? `-${field}` : field, ...previousKeys].slice(0, MAX_SORT_KEYS).join(",");
}

function createTable(id, columns, { onSort, onPage, onSelect, paging = true, getRowClass = () => "", getFootnote = () => "" } = {}) {
  const node = getElement(id);
  let rows = null, sort = "", isUpdating = false;
  const sortBy = (field) => (onSort ?? ((next) => table.setRows(rows, next)))(prependSortKey(sort, field));
  node.createTHead().insertRow().append(...columns.map(({ title }) => createElement("th", { scope: "col" }, title)));
  const api = jQuery(node).DataTable({
    data: [],
    columns: columns.map(({ field, key, isText }) => ({
      data: (row, type) => (type === "display" ? "" : (key ? key(row) : row[field]) ?? ""),
      type: isText && !key ? "string" : "num",
      className: isText ? "text" : "",
      searchable: false,
    })),
    createdRow(rowElement, row) {
      columns.forEach(({ field, format, formatMissing }, index) => {
        rowElement.cells[index].append(...[row[field] === null ? formatMissing?.(row) ?? "–" : format(row[field], row)].flat());
      });
      rowElement.className = getRowClass(row);
      if (onSelect) rowElement.onclick = ({ target }) => target.closest("a") || getSelection().toString() || onSelect(row);
    },
    order: [],
    ordering: { handler: false, indicators: false },
    paging,
    pageLength: PAGE_LENGTH,
    autoWidth: false,
    layout: { topStart: null, topEnd: null, bottomStart: null, bottomEnd: paging ? "paging" : null },
    language: { emptyTable: "Nothing matches." },
  });
  // Not <button>s, which Chromium leaves blank in the headings that it repeats on each printed page.
  node.querySelectorAll("th .dt-column-title").forEach((title, index) => {
    Object.assign(title, { role: "button", tabIndex: 0 });
    title.closest("th").onclick = () => sortBy(columns[index].field);
    title.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      title.click();
    };
  });
  api.on("page", () => isUpdating || onPage?.(api.page()));
  const footnote = createElement("p", { className: "footnote" });
  node.after(footnote);

  const table = {
    api,
    getOrder: () => sort.split(",")
      .map((sortKey) => [columns.findIndex(({ field }) => field === sortKey.replace("-", "")), sortKey[0] === "-" ? "desc" : "asc"])
      .filter(([index]) => index >= 0),
    describeOrder: () => table.getOrder().map(([index]) => columns[index].title).join(", then "),
    getRows: () => api.rows({ order: "current" }).data().toArray(),
    setRows(newRows, newSort = "", page = 0) {
      isUpdating = true;
      const isNew = newRows !== rows;
      if (isNew) api.clear().rows.add((rows = newRows));
      if (isNew || newSort !== sort) {
        sort = newSort;
        api.order(table.getOrder()).draw();
      }
      if (paging && page !== api.page()) api.page(page).draw("page");
      isUpdating = false;
      api.table().container().classList.toggle("one-page", rows.length <= PAGE_LENGTH);
      footnote.textContent = getFootnote(rows);
    },
  };
  if (paging) tables.push(table);
  return table;
}

// As in the run's own tables: text that a spreadsheet would evaluate is prefixed with an apostrophe.
function formatTsvCell(value) {
  if (typeof value !== "string") return String(value ?? "NA");
  const escaped = /^(\s*[=+\-@][^]|[\t\r']|NA$)/.test(value) ? `'${value}` : value;
  return /[\t\r\n"]/.test(escaped) ? `"${escaped.replaceAll('"', '""')}"` : escaped;
}

const formatTsv = (rows, fields) =>
  [fields, ...rows.map((row) => fields.map((field) => formatTsvCell(row[field])))].map((cells) => `${cells.join("\t")}\n`).join("");

// Appends buttons to the element `id` that copy or download the `fields` of the table's rows, in their current order.
function addExportButtons(id, table, { fields, idField, idsName, getFileName }) {
  const status = createElement("span", { className: "muted", role: "status" });
  const copyRows = async (formatRows) => {
    try {
      await navigator.clipboard.writeText(formatRows(table.getRows()));
      status.textContent = `Copied ${formatCount(table.getRows().length, "row")}.`;
    } catch {
      status.textContent = "This browser does not allow copying. Download the table instead.";
    }
    setTimeout(() => { status.textContent = ""; }, 4000);
  };
  const downloadRows = () => {
    const href = URL.createObjectURL(new Blob([formatTsv(table.getRows(), fields)], { type: "text/tab-separated-values" }));
    createElement("a", { href, download: `${getFileName()}.tsv` }).click();
  };
  getElement(id).append(
    createButton(`Copy ${idsName}`, () => copyRows((rows) => rows.map((row) => `${formatTsvCell(row[idField])}\n`).join(""))),
    createButton("Copy table", () => copyRows((rows) => formatTsv(rows, fields))),
    createButton("Download table", downloadRows),
    status,
  );
}

addEventListener("beforeprint", () => {
  for (const { api } of tables.filter(({ api }) => api.table().node().offsetParent && api.page.len() > 0)) {
    const page = api.page();
    api.page.len(-1).draw("page");
    addEventListener("afterprint", () => api.page.len(PAGE_LENGTH).page(page).draw("page"), { once: true });
  }
});
