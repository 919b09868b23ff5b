"""For SimulEval: --agent-class anchored_nmt.streaming.agent.WaitKAgent --run RUN --to LANG --wait-k K."""

from argparse import ArgumentParser, Namespace

from simuleval.agents import Action, ReadAction, TextToTextAgent, WriteAction

from anchored_nmt.streaming.stream import Simultaneous


class WaitKAgent(TextToTextAgent):
    def __init__(self, args: Namespace) -> None:
        self._translator = Simultaneous.load(args.run, to=args.to, k=args.wait_k, device=args.device)
        super().__init__(args)

    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        parser.add_argument("--run", required=True, help="a run, or its model directory")
        parser.add_argument("--to", required=True, help="the target language")
        parser.add_argument("--wait-k", type=int, default=3)

    def reset(self) -> None:
        super().reset()
        self._stream, self._consumed_count = self._translator.stream(), 0

    def policy(self) -> Action:
        pieces = self._stream.read(" ".join(self.states.source[self._consumed_count :]))
        self._consumed_count, finished = len(self.states.source), self.states.source_finished
        if finished:
            pieces += self._stream.finish()
        return WriteAction(" ".join(map(str.strip, pieces)), finished) if pieces or finished else ReadAction()
