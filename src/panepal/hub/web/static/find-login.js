// Leads from a plain address to the same page of this browser's login. Unlike a cookie, storage
// belongs to one port, so no other server on this host can learn the login's path.
"use strict";

const { base } = document.currentScript.dataset;
const key = `panepal-login:${base}`;

// Storage may be switched off, and this page then stays.
try {
  const firstPage = JSON.parse(localStorage.getItem(key));
  if (firstPage && location.pathname.startsWith(firstPage)) {
    localStorage.removeItem(key);
  } else if (firstPage) {
    const page = location.pathname.slice(base.length).replace(/^(\/in\/\w+)?\/*/, "");
    const rest = page === "login" ? "" : page + location.search + location.hash;
    location.replace(firstPage + rest);
  }
} catch {}
