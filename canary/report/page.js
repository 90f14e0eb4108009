// The report works without this. It adds the theme switch, and opens the case that a link names.
const root = document.documentElement, button = document.getElementById("theme");
button.hidden = false;
button.onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
};
function openCase() {
  const details = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (details instanceof HTMLDetailsElement) {
    details.open = true;
    details.firstElementChild.focus();
  }
}
addEventListener("hashchange", openCase);
// A second click on the same link changes no hash.
addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && openCase());
openCase();
