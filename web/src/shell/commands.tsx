import {
  Archive,
  ArrowDown,
  ArrowUp,
  Bell,
  ChartColumn,
  Columns2,
  Hand,
  Import,
  Inbox,
  Keyboard,
  Layers,
  LogOut,
  type LucideIcon,
  MessageSquare,
  Monitor,
  Moon,
  Play,
  Plus,
  Search,
  Server,
  Shield,
  ShieldCheck,
  Sun,
  Webhook,
  X,
} from "lucide-preact";
import type { Block } from "../api/types";
import { blockCommands, permissionItems } from "../blocks/commands";
import { openNewBlock } from "../blocks/NewBlockDialog";
import { resumable, resumeAll } from "../overview/Inbox";
import { viewCommands } from "../panes/viewCommands";
import { blocks, projects } from "../state/blocks";
import { focusPane, focusRequestInView } from "../state/focus";
import { inbox } from "../state/inbox";
import { activePane, closePane, navigate, openBlock, panes, showView } from "../state/navigation";
import { openDialog } from "../state/overlay";
import { notificationsWanted, type Theme, theme } from "../state/preferences";
import type { Route } from "../state/routes";
import { lazyDialog } from "../ui/lazy";
import type { MenuItem } from "../ui/Menu";
import { toggleNotifications } from "./attention";
import { openPalette } from "./Palette";
import { ShortcutsDialog } from "./ShortcutsDialog";
import { askToSignOut } from "./signOut";

const NewBatchDialog = lazyDialog(async () => (await import("../pages/batches/NewBatchDialog")).NewBatchDialog);
const RulesDialog = lazyDialog(async () => (await import("../requests/RulesDialog")).RulesDialog);

export const PAGES: { label: string; icon: LucideIcon; keys: string; route: Route }[] = [
  { label: "Overview", icon: Inbox, keys: "g o", route: { page: "overview" } },
  { label: "Search", icon: Search, keys: "/", route: { page: "search", query: "" } },
  { label: "Batches", icon: Layers, keys: "g b", route: { page: "batches" } },
  { label: "Usage", icon: ChartColumn, keys: "g u", route: { page: "usage" } },
  { label: "Workers", icon: Server, keys: "g w", route: { page: "workers" } },
  { label: "Notifications", icon: Webhook, keys: "g n", route: { page: "notifications" } },
  { label: "Import", icon: Import, keys: "g i", route: { page: "import" } },
  { label: "Archive", icon: Archive, keys: "g a", route: { page: "archive" } },
];

export const openNewBatch = () => openDialog(<NewBatchDialog />);

/** Every command that applies now. The palette lists them, and their keys are the shortcuts. */
export function allCommands(): MenuItem[] {
  const block = blocks.value.get(activePane.value?.id ?? "");
  const onBlock = block ? [...blockCommands(block), ...permissionCommands(block)] : [];
  return [...globalCommands(), ...paneCommands(), ...viewCommands(block?.id), ...onBlock, ...preferenceCommands()];
}

function permissionCommands(block: Block): MenuItem[] {
  if (block.kind !== "session") return [];
  return permissionItems(block).map((item) => ({ ...item, label: `Permissions: ${item.label}`, icon: Shield }));
}

function globalCommands(): MenuItem[] {
  const listed = projects.value.flatMap(({ members }) => members);
  return [
    { label: "New block", icon: Plus, keys: "n", run: () => openNewBlock() },
    { label: "New batch", icon: Plus, run: openNewBatch },
    { label: "Next that needs you", icon: Hand, keys: "a", run: toRequest },
    { label: "Next block", icon: ArrowDown, keys: "j", run: () => step(listed, 1) },
    { label: "Previous block", icon: ArrowUp, keys: "k", run: () => step(listed, -1) },
    ...(resumable.value.length > 0 ? [{ label: "Resume all", icon: Play, run: resumeAll }] : []),
    ...PAGES.map(({ label, icon, keys, route }) => ({
      label: `Go to ${label}`,
      icon,
      keys,
      run: () => navigate(route),
    })),
  ];
}

function paneCommands(): MenuItem[] {
  const active = activePane.value;
  if (!active) return [];
  return [
    { label: "Write a message", icon: MessageSquare, keys: "i", run: () => focusPane(active.id, "composer") },
    { label: "Open a block beside this one…", icon: Columns2, keys: "s", run: () => openPalette({ beside: true }) },
    { label: "Close the pane", icon: X, keys: "x", run: () => closePane(active.id) },
    ...panes.value.map(({ id }, index) => ({
      label: `Go to pane ${index + 1}`,
      icon: Columns2,
      keys: `${index + 1}`,
      run: () => focusPane(id),
    })),
  ];
}

export function preferenceCommands(): MenuItem[] {
  const themeItem = (label: string, icon: LucideIcon, chosen: Theme) => ({
    label,
    icon,
    checked: theme.value === chosen,
    run() {
      theme.value = chosen;
    },
  });
  return [
    themeItem("System theme", Monitor, "system"),
    themeItem("Light theme", Sun, "light"),
    themeItem("Dark theme", Moon, "dark"),
    {
      label: "Desktop notifications",
      icon: Bell,
      divided: true,
      checked: notificationsWanted.value,
      run: toggleNotifications,
    },
    { label: "Always allowed in projects…", icon: ShieldCheck, run: () => openDialog(<RulesDialog />) },
    {
      label: "Keyboard shortcuts",
      icon: Keyboard,
      keys: "?",
      run: () => openDialog(<ShortcutsDialog commands={allCommands()} />),
    },
    { label: "Sign out", icon: LogOut, divided: true, run: askToSignOut },
  ];
}

/** Goes to the request in view. Only when its key is pressed twice running does it pass that by. */
function toRequest(again?: boolean): void {
  if (again || !focusRequestInView()) step(inbox.value, 1, "request");
}

/** Opens the next or the previous block of a list. It passes over those that other panes show, unless for a request. */
function step(list: { id: string }[], by: 1 | -1, part?: "request"): void {
  const current = activePane.value?.id;
  const others = new Set(panes.value.map(({ id }) => id).filter((id) => id !== current));
  const free = list.filter(({ id }) => part || !others.has(id));
  const ordered = by === 1 ? free : free.toReversed();
  const next = ordered[(ordered.findIndex(({ id }) => id === current) + 1) % ordered.length] ?? list[0];
  if (!next) return;
  openBlock(next.id);
  if (part && activePane.value?.view !== "chat") showView(next.id, "chat");
  focusPane(next.id, part);
}
