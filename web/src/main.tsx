import "@fontsource-variable/inter/wght.css";
import "@fontsource-variable/jetbrains-mono/wght.css";
import "./styles/index.css";
import { render } from "preact";
import { App } from "./shell/App";
import { signInFromUrl } from "./shell/signIn";
import { theme } from "./state/preferences";

theme.subscribe((chosen) => {
  document.documentElement.dataset.theme = chosen;
});
addEventListener("hashchange", signInFromUrl);
void signInFromUrl();
render(<App />, document.getElementById("root") ?? document.body);
