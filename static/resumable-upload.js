// Sends the files of an input[data-upload-url] in chunks, and puts their ids in its form as
// "upload" fields. It then clicks the button that data-then names. Forms also work without it.
const SAMPLE_BYTES = 64 * 2 ** 10;
const STALL_TIMEOUT_MS = 90_000;
const MAX_RETRY_DELAY_MS = 10_000;
let activeUpload = null; // { form, reportStatus }

class RetryableError extends Error {}

function formatBytes(bytes) {
  const exponent = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** exponent).toFixed(exponent ? 1 : 0)} ${["bytes", "KB", "MB", "GB"][exponent]}`;
}

// Tells apart files of one name and size. crypto.subtle is missing on sites without TLS.
async function computeFingerprint(file) {
  let hash = 0x811c9dc5; // FNV-1a
  for (const start of [0, Math.floor(file.size / 2), Math.max(0, file.size - SAMPLE_BYTES)]) {
    const sample = new Uint8Array(await file.slice(start, start + SAMPLE_BYTES).arrayBuffer());
    for (const byte of sample) hash = Math.imul(hash ^ byte, 0x01000193);
  }
  return `${file.lastModified}-${hash >>> 0}`;
}

// XMLHttpRequest, since fetch reports no upload progress.
function postFields(url, fields, onProgress) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
  let timer;
  const restartTimer = () => {
    clearTimeout(timer);
    timer = setTimeout(() => request.abort(), STALL_TIMEOUT_MS);
  };
  request.upload.onprogress = ({ loaded }) => {
    restartTimer();
    onProgress?.(loaded);
  };
  request.onloadend = () => {
    clearTimeout(timer);
    const { status, response } = request;
    const message = response?.problems?.[0].message;
    if (status === 200 && response) resolve(response);
    else if (status === 0 || status === 408 || status >= 500) reject(new RetryableError(message));
    else reject(new Error(message ?? "The upload stopped. Reload the page, and choose the file again to resume."));
  };
  request.open("POST", url);
  request.setRequestHeader("Accept", "application/json");
  request.setRequestHeader("X-CSRFToken", activeUpload.form.elements.csrfmiddlewaretoken.value);
  request.send(body);
  restartTimer();
  return promise;
}

async function postWithRetries(...parameters) {
  for (let delay = 500; ; delay = Math.min(2 * delay, MAX_RETRY_DELAY_MS)) {
    try {
      return await postFields(...parameters);
    } catch (error) {
      if (!(error instanceof RetryableError)) throw error;
      activeUpload.reportStatus(`${error.message || "The site is not responding."} Retrying…`);
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
  }
}

async function uploadFile(url, file, onProgress) {
  const fingerprint = await computeFingerprint(file);
  let upload = await postWithRetries(url, { name: file.name, size: file.size, fingerprint });
  while (upload.offset < file.size) {
    const { offset } = upload;
    onProgress(offset);
    // Read first: XMLHttpRequest reports a file that has changed as a network error.
    const chunk = new Blob([await file.slice(offset, offset + upload.chunk_bytes).arrayBuffer()]);
    const reportChunkProgress = (loaded) => onProgress(offset + Math.min(loaded, chunk.size));
    upload = await postWithRetries(upload.url, { offset, chunk }, reportChunkProgress);
  }
  return upload.id;
}

async function uploadFiles(input, files, progress) {
  const oversized = files.find((file) => file.size > input.dataset.maxBytes);
  if (oversized) throw new Error(`${oversized.name} exceeds the limit of ${formatBytes(input.dataset.maxBytes)}.`);
  const totalBytes = files.reduce((sum, file) => sum + file.size, 0);
  const ids = [];
  let finishedBytes = 0;
  for (const file of files) {
    ids.push(await uploadFile(input.dataset.uploadUrl, file, (bytes) => {
      progress.value = (finishedBytes + bytes) / totalBytes;
      activeUpload.reportStatus(`Uploading ${file.name}: ${formatBytes(finishedBytes + bytes)} of ${formatBytes(totalBytes)}`);
    }));
    finishedBytes += file.size;
  }
  return ids;
}

function describeError(error) {
  const isUnreadable = error instanceof DOMException;
  return isUnreadable ? "That is a directory, or a file that changed during the upload. Choose a file." : error.message;
}

async function uploadSelection(input) {
  if (!input.dataset.uploadUrl || !input.files.length) return;
  const { form, nextElementSibling: caption } = input;
  const files = [...input.files];
  input.value = ""; // so that the form does not send the files again
  if (activeUpload) return;
  const progress = document.createElement("progress");
  progress.ariaLabel = "Upload progress";
  caption.after(progress);
  caption.removeAttribute("role");
  activeUpload = { form, reportStatus: (text) => (caption.textContent = text) };
  input.disabled = true;
  for (const field of form.querySelectorAll('input[name="upload"]')) field.remove();
  try {
    for (const value of await uploadFiles(input, files, progress)) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "upload", value }));
    }
  } catch (error) {
    caption.role = "alert";
    caption.textContent = describeError(error);
    return;
  } finally {
    activeUpload = null;
    input.disabled = false;
    progress.remove();
  }
  input.required = false;
  const button = form.elements[input.dataset.then];
  caption.textContent = `${button ? "Reading" : "Uploaded"} ${files.map((file) => file.name).join(", ")}`;
  button?.click();
}

// In the capture phase, before htmx would send the files with the form.
document.addEventListener("change", ({ target }) => uploadSelection(target), { capture: true });
// On a slow connection, files can be chosen before this script runs.
document.addEventListener("DOMContentLoaded", () => document.querySelectorAll("[data-upload-url]").forEach(uploadSelection));

document.addEventListener("submit", (event) => {
  if (event.target !== activeUpload?.form) return;
  event.preventDefault();
  event.stopPropagation();
  event.target.querySelector("progress")?.scrollIntoView({ block: "center" });
}, { capture: true });

window.addEventListener("beforeunload", (event) => activeUpload && event.preventDefault());

htmx.onLoad(() => {
  for (const input of document.querySelectorAll("input[data-then]")) {
    input.form.elements[input.dataset.then].parentElement.hidden = true;
  }
});
