// Displays a submission's formulas, images and PDFs. None of them can run code or load anything.

import { createElement } from "../../site/static/dom.js";
import { typesetMath } from "../../site/static/math.js";
import { fetchAttachment } from "./api.js";

const MAX_PDF_PAGES = 200;
const PDF_PAGE_PIXELS = 2_500_000;
let katexPromise;

export function loadAttachments(root) {
  const urlsByDigest = new Map();
  for (const image of root.querySelectorAll("img[data-digest]")) {
    const { digest, type } = image.dataset;
    if (!urlsByDigest.has(digest)) urlsByDigest.set(digest, fetchDataUrl(digest, type));
    const loading = urlsByDigest.get(digest).then((url) => Object.assign(image, { src: url }).decode());
    reportFailure(loading, image, "This image cannot be displayed.");
  }
  for (const container of root.querySelectorAll(".pdf")) {
    reportFailure(renderPdf(container), container, "This PDF cannot be displayed. Download it instead.");
  }
  for (const button of root.querySelectorAll(".download")) {
    button.addEventListener("click", () => reportFailure(downloadFile(button.dataset), button, "The download failed."));
  }
  if (root.querySelector(".math")) {
    katexPromise ??= loadKatex();
    const typesetting = katexPromise.then(() => typesetMath(root));
    reportFailure(
      typesetting,
      root.firstElementChild,
      "KaTeX could not be downloaded, so formulas are shown as LaTeX.",
    );
  }
}

function reportFailure(promise, element, message) {
  promise.catch(() => element.before(createElement("p.notice", message)));
}

/** A data URL has no origin. With a blob URL, an SVG that is opened in a tab would have the page's. */
async function fetchDataUrl(digest, type) {
  const bytes = await (await fetchAttachment(digest)).bytes();
  return `data:${type};base64,${bytes.toBase64()}`;
}

async function downloadFile({ digest, name }) {
  const href = URL.createObjectURL(await fetchAttachment(digest));
  Object.assign(createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function loadKatex() {
  const link = Object.assign(createElement("link"), { rel: "stylesheet", href: "/lib/katex/dist/katex.min.css" });
  const script = Object.assign(createElement("script"), { src: "/lib/katex/dist/katex.min.js" });
  document.head.append(link, script);
  return new Promise((onload, onerror) => Object.assign(script, { onload, onerror }));
}

let pdfWorker;

/** Draws the pages on canvases. A browser's own viewer would run the PDF's scripts, and take the keyboard. */
async function renderPdf(container) {
  const pdfjs = await import("/lib/pdfjs/legacy/build/pdf.min.mjs");
  pdfjs.GlobalWorkerOptions.workerSrc = "/lib/pdfjs/legacy/build/pdf.worker.min.mjs";
  pdfWorker ??= new pdfjs.PDFWorker();
  const task = pdfjs.getDocument({
    data: await (await fetchAttachment(container.dataset.digest)).bytes(),
    worker: pdfWorker,
    cMapUrl: "/lib/pdfjs/cmaps/",
    iccUrl: "/lib/pdfjs/iccs/",
    standardFontDataUrl: "/lib/pdfjs/standard_fonts/",
    wasmUrl: "/lib/pdfjs/wasm/",
  });
  try {
    const pdf = await task.promise;
    for (let number = 1; number <= Math.min(pdf.numPages, MAX_PDF_PAGES) && container.isConnected; number++) {
      const canvas = await renderPdfPage(await pdf.getPage(number));
      container.append(canvas);
      await waitUntilNearViewport(canvas);
    }
    if (pdf.numPages > MAX_PDF_PAGES) container.append(createElement("p.notice", "Download it for the other pages."));
  } finally {
    await task.destroy();
  }
}

async function renderPdfPage(page) {
  const { width, height } = page.getViewport({ scale: 1 });
  const viewport = page.getViewport({ scale: Math.sqrt(PDF_PAGE_PIXELS / (width * height)) });
  const { items } = await page.getTextContent();
  const canvas = createElement("canvas", items.map((item) => item.str).join(" ")); // For screen readers.
  Object.assign(canvas, { width: viewport.width, height: viewport.height });
  await page.render({ canvas, viewport }).promise;
  return canvas;
}

/** Resolves once `element` is in view or has been removed, so that only the pages that are read take memory. */
async function waitUntilNearViewport(element) {
  while (element.isConnected && element.getBoundingClientRect().top > 2 * innerHeight) {
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
}
