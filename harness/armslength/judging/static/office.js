// Draws one untrusted office file. The frame is sandboxed, and can load only this side's files.
const MOST_ROWS = 500;
const MOST_COLUMNS = 60;
const PIXELS_IN_A_CHARACTER = 7; // the unit of a column's width
const UNIX_EPOCH = 25569; // as a spreadsheet counts days
const DAY_MS = 86_400_000;

const place = document.getElementById("file");

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

async function load(...libraries) {
  for (const name of libraries) {
    await new Promise((onload, onerror) => {
      document.head.append(Object.assign(document.createElement("script"), { src: name, onload, onerror }));
    });
  }
}

async function drawDocument(content) {
  await load("jszip.js", "docx-preview.js");
  const options = { renderAltChunks: false, renderChanges: true, useBase64URL: true };
  await docx.renderAsync(content, place, null, options);
  const fit = () => {
    place.style.zoom = 1;
    place.style.zoom = Math.min(document.body.clientWidth / place.offsetWidth, 1);
  };
  addEventListener("resize", fit);
  fit();
}

async function drawSlides(content) {
  const { PptxViewer, RECOMMENDED_ZIP_LIMITS } = await import("./pptx-renderer.js");
  place.className = "slides";
  place.style.width = "100%";
  await PptxViewer.open(content, place, { zipLimits: RECOMMENDED_ZIP_LIMITS });
}

/** A formula has no value until a spreadsheet program has saved the file. It is then shown itself. */
function cellText(cell) {
  const value = cell.formula ? cell.result : cell.value;
  if (value === undefined && cell.formula) return `=${cell.formula}`;
  const number = value instanceof Date ? value.getTime() / DAY_MS + UNIX_EPOCH : value;
  if (typeof number !== "number") return value?.error ?? cell.text;
  try {
    return SSF.format(cell.numFmt ?? "General", number);
  } catch {
    return String(number); // its format is not valid
  }
}

const colour = (given) => (given?.argb ? `#${given.argb.slice(-6)}` : "");

function styleCell({ style }, cell) {
  const { font = {}, fill = {}, alignment = {} } = cell;
  const background = fill.pattern === "solid" ? colour(fill.fgColor) : "";
  const isNumber = typeof (cell.result ?? cell.value) === "number";
  style.background = background;
  // A theme's colours are not known here, and white letters would vanish without their ground.
  style.color = fill.pattern === "solid" && !background ? "" : colour(font.color);
  style.fontWeight = font.bold ? "bold" : "";
  style.fontStyle = font.italic ? "italic" : "";
  style.fontSize = font.size ? `${font.size}pt` : "";
  style.textAlign = alignment.horizontal ?? (isNumber ? "right" : "");
  style.whiteSpace = alignment.wrapText ? "pre-wrap" : "";
}

function drawSheet(sheet) {
  const rows = Math.min(sheet.rowCount, MOST_ROWS);
  const columns = Math.min(sheet.columnCount, MOST_COLUMNS);
  add(place, "h2", sheet.state === "visible" ? sheet.name : `${sheet.name} (hidden)`);
  const table = add(place, "table");
  const letters = table.insertRow();
  add(letters, "th");
  for (let column = 1; column <= columns; column++) {
    const { letter, width = 9 } = sheet.getColumn(column);
    add(letters, "th", letter).style.minWidth = `${width * PIXELS_IN_A_CHARACTER}px`;
  }
  const drawn = new Map();
  for (let row = 1; row <= rows; row++) {
    const line = table.insertRow();
    add(line, "th", row);
    for (let column = 1; column <= columns; column++) {
      const cell = sheet.getCell(row, column);
      const merged = drawn.get(cell.master);
      if (merged) {
        merged.rowSpan = row - cell.master.row + 1;
        merged.colSpan = column - cell.master.col + 1;
        continue;
      }
      drawn.set(cell, add(line, "td", cellText(cell)));
      styleCell(drawn.get(cell), cell);
    }
  }
  if (rows < sheet.rowCount || columns < sheet.columnCount) {
    add(place, "p", `Cut here: it has ${sheet.rowCount} rows and ${sheet.columnCount} columns.`);
  }
}

/** The library reads no chart, and stops at some drawings. So they are counted and left out. */
async function withoutDrawings(content) {
  const zip = await JSZip.loadAsync(content);
  const charts = zip.file(/^xl\/charts\/chart[^/]*\.xml$/).length;
  const pictures = zip.file(/^xl\/media\//).length;
  for (const { name } of zip.file(/^xl\/(drawings|charts|media|comments|tables)/)) zip.remove(name);
  for (const { name } of zip.file(/^xl\/worksheets\/_rels\//)) zip.remove(name);
  return { cells: await zip.generateAsync({ type: "arraybuffer" }), charts, pictures };
}

async function drawWorkbook(content) {
  await load("jszip.js", "exceljs.js", "ssf.js");
  const { cells, charts, pictures } = await withoutDrawings(content);
  const ignoreNodes = ["drawing", "picture", "tableParts", "hyperlinks", "dataValidations"];
  const workbook = await new ExcelJS.Workbook().xlsx.load(cells, { ignoreNodes });
  place.className = "sheets";
  const left = [charts && `charts (${charts})`, pictures && `pictures (${pictures})`].filter(Boolean);
  if (left.length) add(place, "p", `Not shown: its ${left.join(" and ")}. Download it to see them.`);
  workbook.eachSheet(drawSheet);
}

addEventListener("click", (event) => event.target.closest("a") && event.preventDefault(), true);

const given = new URLSearchParams(location.search);
const draw = { docx: drawDocument, pptx: drawSlides, xlsx: drawWorkbook }[given.get("kind")];
const status = document.getElementById("status");
try {
  const token = location.pathname.split("/")[2];
  const answer = await fetch(`/files/${token}/?stored=${encodeURIComponent(given.get("stored"))}`);
  await draw(await answer.arrayBuffer());
  status.remove();
} catch {
  status.textContent = "This file cannot be shown here. It may be damaged: download it to see.";
}
