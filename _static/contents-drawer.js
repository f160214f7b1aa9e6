// On a phone the theme shows the Contents in a modal dialog, and leaves it open over the section
// that the reader chose.
document.addEventListener("click", ({ target }) => {
  target.closest("a[href^='#']")?.closest("#pst-secondary-sidebar-modal")?.close();
}, { capture: true });
