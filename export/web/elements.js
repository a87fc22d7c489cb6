/** The elements of index.html by their id in camel case: `elements.modelName` is `#model-name`. */
export const elements = Object.fromEntries(
  Array.from(document.querySelectorAll("[id]"), (element) => [
    element.id.replaceAll(/-(.)/g, (_, letter) => letter.toUpperCase()),
    element,
  ]),
);

/** Shows `message`, with a button that calls `retry` if that is given. */
export function showError(message, retry) {
  elements.errorMessage.textContent = message;
  elements.retry.hidden = !retry;
  elements.retry.onclick = retry;
}

export function clearError() {
  showError("");
}
