// Swagger UI's dark theme depends on a class, not on a media query.
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

function applyColorScheme() {
  document.documentElement.classList.toggle("dark-mode", darkScheme.matches);
}

applyColorScheme();
darkScheme.addEventListener("change", applyColorScheme);
