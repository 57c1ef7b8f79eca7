// Entry point: opens a session, then polls the board and updates the current page until the session ends.

import { getAlertLabel } from "./components/alerts.js";
import { setText } from "./core/dom.js";
import { sendRequest } from "./core/request.js";
import { updateHeader } from "./shell/header.js";
import { startRouter } from "./shell/router.js";
import { createSessionSignal, promptSignIn, signOut } from "./shell/session.js";
import { createSoundControl } from "./shell/sound.js";

const POLL_INTERVAL_MS = 500;
const POLL_TIMEOUT_MS = 6000;
const DISCONNECTED_AFTER_MS = 3000;

const container = document.querySelector("main");
const announcer = document.getElementById("announcer");
const sound = createSoundControl(document.getElementById("sound"));

const sleep = (durationMs) => new Promise((resolve) => setTimeout(resolve, durationMs));

async function openSession() {
  const startedAtMs = Date.now();
  for (;;) {
    try {
      return await sendRequest("v1/session", { timeoutMs: POLL_TIMEOUT_MS });
    } catch (error) {
      if (error.status === 401 || error.status === 403) break;
      updateHeader({ disconnectedAtMs: startedAtMs });
      await sleep(POLL_INTERVAL_MS);
    }
  }
  updateHeader({ pageTitle: "Sign in", isSignedOut: true });
  return promptSignIn(container);
}

function announceNewAlerts(previousBoard, board) {
  const newAlerts = board.alerts.open.filter((alert) => alert.id > (previousBoard.alerts.newest_event_id ?? 0));
  if (!newAlerts.length) return;
  sound.playChime();
  setText(announcer, newAlerts.map((alert) => `${alert.camera}: ${getAlertLabel(alert)}.`).join(" "));
}

async function runSession(session) {
  const signal = createSessionSignal();
  const router = startRouter({ container, navigation: document.querySelector("nav"), session, signal, onNavigate: render });
  let board = null;
  let receivedAtMs = Date.now(); // wall time, because performance.now() can pause while a phone sleeps
  let wasDisconnected = false;

  const checkDisconnected = () => Math.abs(Date.now() - receivedAtMs) > DISCONNECTED_AFTER_MS;

  function render() {
    const isDisconnected = checkDisconnected();
    if (isDisconnected && !wasDisconnected) sound.playChime();
    wasDisconnected = isDisconnected;
    const page = router.getPage();
    updateHeader({ session, board, pageTitle: page.title, disconnectedAtMs: isDisconnected ? receivedAtMs : null });
    setText(router.alertCount, board?.alerts.open_count ? board.alerts.open_count.toLocaleString() : "");
    if (board) page.update?.(board, isDisconnected);
  }

  const watchdog = setInterval(() => checkDisconnected() && render(), POLL_INTERVAL_MS);
  signal.addEventListener("abort", () => {
    clearInterval(watchdog);
    setText(announcer, "");
    updateHeader({ isSignedOut: true });
  });
  while (!signal.aborted) {
    const nextPollMs = performance.now() + POLL_INTERVAL_MS;
    // A failed poll needs no message of its own: the watchdog reports the board's age.
    const latestBoard = await sendRequest("v1/board", { signal, timeoutMs: POLL_TIMEOUT_MS }).catch(() => null);
    if (latestBoard) {
      if (board) announceNewAlerts(board, latestBoard);
      [board, receivedAtMs] = [latestBoard, Date.now()];
      render();
    }
    // Scheduled after the response: a hidden tab may run a timer chained from another timer only once a minute.
    if (!signal.aborted) await sleep(nextPollMs - performance.now());
  }
}

document.getElementById("sign-out").addEventListener("click", signOut);
for (;;) await runSession(await openSession());
