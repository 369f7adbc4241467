"""Lines to a tree of turns. Messages are enough; observations add what happens between them."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from yoke_py.settings.options import Settings
from yoke_py.stream import observations as seen
from yoke_py.stream.messages import (
    AssistantMessage,
    Block,
    ImageBlock,
    Json,
    Said,
    SystemMessage,
    TextBlock,
    ThinkingBlock,
    ToolCall,
    ToolResultMessage,
    UserMessage,
    is_prompt,
)
from yoke_py.stream.observations import Line
from yoke_py.ui import summary
from yoke_py.ui.html import fragments
from yoke_py.ui.html.markdown import Growing, markdown
from yoke_py.ui.html.tree import Node, Tree, escape

THINKING = "<summary>Thinking</summary>"


class Card:
    """One tool call."""

    def __init__(self, parent: Node, name: str, args: Json) -> None:
        self._name, self._args = name, args
        self._node = parent.add("div", "tool waiting")
        details = self._node.add("details", "call")
        subject = summary.call_summary(name, args).partition(" ")[2]
        title = f'<b>{escape(name)}</b> <span class="subject">{escape(subject)}</span> '
        self._outcome = details.add("summary", "line", title).add("span", "outcome", "no result")
        self._body = details.add("div", "body", fragments.arguments(args))
        self._progress: tuple[Node, Node] | None = None
        self.subagent: Speaker | None = None
        self.started = self.ended = False

    def start(self) -> None:
        self.started = True
        self._node.set("class", "tool running")
        self._outcome.fill("running")

    def progress(self, text: str) -> None:
        if not self._progress:
            frame = self._node.add("div", "progress")
            self._progress = frame, frame.add("div", "plain")
        self._progress[1].append(escape(text))

    def speaker(self) -> "Speaker":
        self.subagent = self.subagent or Speaker(self._node.add("div", "subagent"))
        return self.subagent

    def end(self, content: Sequence[Block], is_error: bool, details: Json | None) -> None:
        if self.ended:
            return
        self.ended = True
        if self._progress:
            self._progress[0].remove()
        if self.subagent:
            self.subagent.finish()
        self._node.set("class", "tool failed" if is_error else "tool done")
        self._outcome.fill(escape(summary.result_summary(summary.result_text(content), is_error)))
        self._body.append(f'<div class="result">{fragments.plain(content)}</div>')
        if isinstance(diff := (details or {}).get("diff"), str):
            self._node.append(fragments.diff(diff))
        elif not is_error:
            self._node.append(fragments.diff_of_call(self._name, self._args))


class Speaker:
    """What one agent says and calls. A subagent has no messages, so its drafts are all there is of it."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.latest: Card | None = None
        self._drafts: list[tuple[str, Node, Growing]] = []
        self._cards: dict[str, deque[Card]] = defaultdict(deque)  # Some models give every call one id.

    def write(self, kind: str, piece: str) -> None:
        if not self._drafts or self._drafts[-1][0] != kind:
            self._close_draft()
            if kind == "thinking":
                outer = self.node.add("details", "thinking", THINKING)
                outer.set("open", "")
                inner = outer.add("div", "prose")
            else:
                outer = inner = self.node.add("div", "prose")
            self._drafts.append((kind, outer, Growing(inner)))
        self._drafts[-1][2].write(piece)

    def show(self) -> None:
        for _, _, text in self._drafts:
            text.show()
        if self.latest and self.latest.subagent:
            self.latest.subagent.show()

    def finish(self) -> None:
        self._close_draft()
        for _, _, text in self._drafts:
            text.finish()
        self._drafts = []
        if self.latest and self.latest.subagent:
            self.latest.subagent.finish()

    def discard(self) -> None:
        for _, node, _ in self._drafts:
            node.remove()
        self._drafts = []

    def reply(self, message: AssistantMessage, thinking: bool) -> None:
        self.discard()
        self._cards.clear()
        pieces: list[str] = []
        for block in [*message.content, None]:
            if isinstance(block, TextBlock):  # Providers cut text in mid-sentence, at each citation.
                pieces.append(block.text)
                continue
            if (text := "".join(pieces)).strip():
                self.node.append(f'<div class="prose">{markdown(text)}</div>')
            pieces = []
            if isinstance(block, ToolCall):
                self._cards[block.id].append(Card(self.node, block.name, block.arguments))
            elif isinstance(block, ImageBlock):
                self.node.append(fragments.image(block))
            elif isinstance(block, ThinkingBlock) and thinking and block.thinking.strip():
                prose = f'<div class="prose">{markdown(block.thinking)}</div>'
                self.node.append(f'<details class="thinking">{THINKING}{prose}</details>')

    def start(self, call_id: str, name: str, args: Json) -> None:
        self.finish()
        self.latest = self._card(call_id, name, args, lambda card: not card.started)
        self.latest.start()

    def running(self, call_id: str, name: str) -> Card:
        return self._card(call_id, name, {}, lambda card: not card.ended)

    def result(self, message: ToolResultMessage) -> None:
        cards = self._cards[message.tool_call_id]
        card = cards.popleft() if cards else Card(self.node, message.tool_name, {})
        card.end(message.content, message.is_error, None)

    def _card(self, call_id: str, name: str, args: Json, fits: Callable[[Card], bool]) -> Card:
        if not (card := next(filter(fits, self._cards[call_id]), None)):
            self._cards[call_id].append(card := Card(self.node, name, args))
        return card

    def _close_draft(self) -> None:
        if self._drafts and self._drafts[-1][0] == "thinking":
            self._drafts[-1][1].set("open", None)


class Turn:
    """A prompt, and all that follows it."""

    def __init__(self, parent: Node, prompt: UserMessage | None, controls: str) -> None:
        asked = f'<div class="prompt">{fragments.plain(prompt.content)}</div>' if prompt else ""
        section = parent.add("section", "turn", asked)
        self.speaker = Speaker(section.add("div", "reply"))
        self._footer, self._controls = section.add("footer", "totals"), controls
        self.said: list[Said] = []
        self.duration_ms: int | None = None
        self._failure: Node | None = None

    def fail(self, text: str, stopped: bool) -> None:
        """A failed reply and the error line after it tell of the same thing."""
        self.speaker.finish()
        self._failure = self._failure or self.speaker.node.add("div", "ending")
        kind, text = ("quiet", "Stopped.") if stopped else ("error", text)
        self._failure.fill(fragments.notice(kind, text))

    def add(self, message: Said) -> None:
        self.said.append(message)
        self._failure = None

    def settle(self, settings: Settings) -> None:
        self.speaker.finish()
        usage = fragments.totals(summary.footer(self.said, settings, self.duration_ms))
        self._footer.fill(fragments.source_list(summary.sources(self.said)) + usage + self._controls)


class View:
    """Call it with lines. `show` brings text that is still growing up to date; `settle` ends a turn."""

    def __init__(self, settings: Settings, controls: Callable[[int], str] = lambda _: "") -> None:
        """`controls` gives the markup for the end of a turn, by the turn's number from 1."""
        self._settings, self._controls = settings, controls
        self.tree = Tree()
        self.root = Node(self.tree, "div", {"class": "session"})
        self._turn: Turn | None = None
        self._prompts = 0

    def __call__(self, *lines: Line) -> None:
        for line in lines:
            if isinstance(line, SystemMessage):
                self.root.append(fragments.folded("System prompt", line.content))
            elif isinstance(line, Said):
                self._message(line)
            elif not isinstance(line, seen.Tools | seen.AgentStart | seen.TurnStart):
                self._observation(line, self._speaker(line.agent))

    @property
    def turn(self) -> Turn:
        self._turn = self._turn or Turn(self.root, None, "")
        return self._turn

    def show(self) -> None:
        if self._turn:
            self._turn.speaker.show()

    def settle(self) -> None:
        if self._turn:
            self._turn.settle(self._settings)

    def _message(self, message: Said) -> None:
        if isinstance(message, UserMessage) and is_prompt(message):
            self.settle()
            self._prompts += 1
            self._turn = Turn(self.root, message, self._controls(self._prompts))
            return
        turn = self.turn
        turn.add(message)
        if isinstance(message, UserMessage):
            title = "Summary of the earlier steps" if message.compaction else "A note to the model"
            turn.speaker.node.append(fragments.folded(title, message.text))
        elif isinstance(message, ToolResultMessage):
            turn.speaker.result(message)
        else:
            turn.speaker.reply(message, not self._settings.no_thinking)
            if message.failed:
                turn.fail(message.error_message or "The reply failed.", message.stop_reason == "aborted")
            elif message.stop_reason == "length" and not message.calls:
                turn.fail("The answer was cut by length.", False)

    def _speaker(self, agent: str | None) -> Speaker:
        """Subagents run one at a time, so each belongs to the call that its parent started last."""
        speaker = self.turn.speaker
        for _ in agent.split("/") if agent else ():
            speaker = speaker.latest.speaker() if speaker.latest else speaker
        return speaker

    def _observation(self, line: seen.Observation, speaker: Speaker) -> None:
        match line:
            case seen.Delta(kind=kind):
                if kind == "text" or (kind == "thinking" and not self._settings.no_thinking):
                    speaker.write(kind, line.delta)
            case seen.ToolExecutionStart():
                speaker.start(line.tool_call_id, line.tool_name, line.args)
            case seen.ProgressMessage():
                speaker.running(line.tool_call_id, line.tool_name).progress(line.text)
            case seen.ToolExecutionEnd(result=result):
                card = speaker.running(line.tool_call_id, line.tool_name)
                card.end(result.content, line.is_error, result.details)
            case seen.TurnEnd():
                speaker.finish()
            case seen.ErrorLine():
                self.turn.fail(line.message, line.code == "aborted")
            case seen.AgentEnd() if not line.agent:
                self.turn.duration_ms = line.duration_ms
            case seen.Retry():
                speaker.discard()
                speaker.node.append(fragments.notice("warning", f"{line.message}; trying again"))
            case seen.WarningLine():
                speaker.node.append(fragments.notice("warning", line.message))
            case seen.Check():
                title = f"The {line.kind} check {'passed' if line.passed else 'failed'}"
                speaker.node.append(fragments.folded(title, line.output))
