const airflow = window.parent === window ? null : window.parent;

function followTheme() {
  const root = airflow?.document.documentElement;
  const isDark = root ? root.classList.contains("dark") : matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.className = isDark ? "dark" : "light";
}

function applyFilter() {
  const wanted = document.getElementById("filter")?.value.toLowerCase() ?? "";
  for (const row of document.querySelectorAll("[data-names]")) {
    row.hidden = !row.dataset.names.toLowerCase().includes(wanted);
  }
}

async function replaceContent() {
  const response = await fetch(location.href);
  const html = await response.text();
  // Not the head, whose style has another nonce than this page allows.
  const parsed = new DOMParser().parseFromString(html.slice(html.lastIndexOf("<main ")), "text/html");
  const fresh = parsed.querySelector("main[data-refresh]");
  if (!response.ok || !fresh) throw new Error(response.statusText);
  for (const details of fresh.querySelectorAll("details")) {
    details.open = document.getElementById(details.id)?.open ?? details.open;
  }
  document.querySelector("main").replaceWith(fresh);
  applyFilter();
}

async function keepFresh() {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, 1000 * document.querySelector("main").dataset.refresh));
    // Someone may be about to copy a path.
    if (document.hidden || !getSelection().isCollapsed) continue;
    document.getElementById("stale").hidden = await replaceContent().then(() => true, () => false);
  }
}

// A link would open Airflow inside this frame, so Airflow's own router gets it.
function openInAirflow(event) {
  const link = event.target.closest("a");
  if (!link || !airflow || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  airflow.history.pushState(null, "", link.href);
  airflow.dispatchEvent(new airflow.PopStateEvent("popstate"));
}

followTheme();
if (airflow) new MutationObserver(followTheme).observe(airflow.document.documentElement, { attributes: true });
addEventListener("click", openInAirflow);
addEventListener("input", applyFilter);
addEventListener("DOMContentLoaded", keepFresh);
