// Draw the screen that the state is of, and whatever the address lays over it.

import { Alerts, Dock, Help, Navigation, titleOf } from "./frame.js";
import { listenForKeys } from "./keys.js";
import { Enlarged, Opened } from "./opened.js";
import { html } from "./parts.js";
import { Apply } from "./screens/apply.js";
import { Classes } from "./screens/classes.js";
import { Groups } from "./screens/groups.js";
import { Labels } from "./screens/labels.js";
import { Messages } from "./screens/messages.js";
import { Sample } from "./screens/sample.js";
import { Suspects } from "./screens/suspects.js";
import { Teach } from "./screens/teach.js";
import { start, store } from "./store.js";
import { useLayoutEffect, useRef, useState } from "./vendor/hooks.js";
import { render } from "./vendor/preact.js";

const SCREENS = { messages: Messages, labels: Labels, classes: Classes, groups: Groups, teach: Teach, suspects: Suspects, sample: Sample, apply: Apply };

function Page() {
  const { state, place, pending, reading } = store;
  const { view, content } = state;
  const [main, shownView] = [useRef(), useRef()];
  const [isHelping, setHelping] = useState(false);
  const Screen = SCREENS[view];
  useLayoutEffect(() => {
    document.title = `${titleOf(view)} · Review`;
    // Typing goes on in its field, where its letters cannot be taken for keys.
    if (!document.activeElement.matches('[type="search"], [role="combobox"], select') && !place.open) main.current.focus({ preventScroll: true });
    // The next question stays where the last one was, unless that is out of sight.
    const subject = shownView.current === view && main.current.querySelector(".subject");
    if (subject) subject.scrollIntoView({ block: "nearest" });
    else scrollTo(0, 0);
    shownView.current = view;
  }, [view, content.at, content.class?.name, content.question?.input.id]);
  return html`
    <${Navigation} />
    <main ref=${main} tabindex="-1" aria-busy=${pending > 0 || reading}><${Alerts} /><${Screen} key=${view} ...${state} /></main>
    ${!place.open && html`<footer><${Dock} onHelp=${() => setHelping(true)} /></footer>`}
    ${place.open && html`<${Opened} />`}
    ${place.photo && html`<${Enlarged} />`}
    ${isHelping && html`<${Help} onClose=${() => setHelping(false)} />`}`;
}

const Starting = () => html`<main class="starting" aria-busy=${store.pending > 0}>
  ${store.problem ? html`<p class="notice error" role="alert">${store.problem} <a href="./">Start from the first screen</a></p>` : html`<p class="working">Getting ready…</p>`}
</main>`;

listenForKeys();
start(() => render(store.state ? html`<${Page} />` : html`<${Starting} />`, document.getElementById("page")));
