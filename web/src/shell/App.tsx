import { CircleAlert, CircleCheck, WifiOff, X } from "lucide-preact";
import { useEffect, useLayoutEffect } from "preact/hooks";
import { token } from "../api/http";
import { socket } from "../api/socket";
import { useDebounced } from "../lib/hooks";
import { Overview } from "../overview/Overview";
import { SearchPage } from "../pages/SearchPage";
import { Panes } from "../panes/Panes";
import { keepFocus } from "../state/focus";
import { route, visit } from "../state/navigation";
import { dialog, drawerOpen } from "../state/overlay";
import { connect } from "../state/server";
import { dismissToast, toasts } from "../state/toasts";
import { Button, IconButton } from "../ui/Button";
import { Loading } from "../ui/feedback";
import { lazy } from "../ui/lazy";
import { guardClicks } from "../ui/steady";
import { announceAttention } from "./attention";
import { Login } from "./Login";
import { Sidebar } from "./Sidebar";
import { listenForShortcuts } from "./shortcuts";
import { linkSignIn } from "./signIn";

// Search is not among these, since people type in it straight after its key.
const ArchivePage = lazy(async () => (await import("../pages/ArchivePage")).ArchivePage);
const BatchesPage = lazy(async () => (await import("../pages/batches/BatchesPage")).BatchesPage);
const BatchPage = lazy(async () => (await import("../pages/batches/BatchPage")).BatchPage);
const ImportPage = lazy(async () => (await import("../pages/ImportPage")).ImportPage);
const NotificationsPage = lazy(
  async () => (await import("../pages/notifications/NotificationsPage")).NotificationsPage,
);
const UsagePage = lazy(async () => (await import("../pages/usage/UsagePage")).UsagePage);
const WorkersPage = lazy(async () => (await import("../pages/workers/WorkersPage")).WorkersPage);

export function App() {
  if (token.value) return <Shell key={token.value} />;
  return linkSignIn.value.pending ? <Loading /> : <Login />;
}

function Shell() {
  useLayoutEffect(connect, []);
  useLayoutEffect(listenForShortcuts, []);
  useLayoutEffect(guardClicks, []);
  useLayoutEffect(keepFocus, []);
  useEffect(announceAttention, []);
  return (
    <div class="shell" data-drawer={drawerOpen.value}>
      <Sidebar />
      <main class="main" tabIndex={-1} inert={drawerOpen.value}>
        <ConnectionNotice />
        <CurrentPage key={route.value.page === "panes" ? "" : visit.value} />
      </main>
      {dialog.value}
      <Toasts />
    </div>
  );
}

function CurrentPage() {
  const current = route.value;
  switch (current.page) {
    case "overview":
      return <Overview />;
    case "panes":
      return <Panes panes={current.panes} />;
    case "batches":
      return <BatchesPage />;
    case "batch":
      return <BatchPage id={current.id} />;
    case "search":
      return <SearchPage query={current.query} />;
    case "usage":
      return <UsagePage />;
    case "workers":
      return <WorkersPage />;
    case "notifications":
      return <NotificationsPage />;
    case "import":
      return <ImportPage />;
    case "archive":
      return <ArchivePage />;
  }
}

function ConnectionNotice() {
  const lost = socket.status.value === "lost";
  // A loss that heals at once is not worth a flash.
  const lasting = useDebounced(lost, 400);
  if (!lost || !lasting) return null;
  return (
    <div class="connection-notice" data-tone="amber" role="alert">
      <WifiOff class="toned" />
      <span class="grow">
        <strong>Connection lost.</strong> Reconnecting… What you see may be out of date.
      </span>
      <Button compact onClick={socket.reconnect}>
        Try now
      </Button>
    </div>
  );
}

function Toasts() {
  return (
    <section class="toasts" aria-label="Messages" aria-live="polite">
      {toasts.value.map((toast) => (
        <div key={toast.title} class="toast floating" data-tone={toast.failed ? "red" : "green"}>
          {toast.failed ? <CircleAlert /> : <CircleCheck />}
          <div class="grow plain-text">
            <strong>{toast.title}</strong>
            {toast.detail && <p class="muted">{toast.detail}</p>}
          </div>
          {toast.action && (
            <Button
              compact
              onClick={() => {
                dismissToast(toast);
                toast.action?.run();
              }}
            >
              {toast.action.label}
            </Button>
          )}
          <IconButton compact icon={X} label="Close" onClick={() => dismissToast(toast)} />
        </div>
      ))}
    </section>
  );
}
