"""For SimulEval: --agent-class anchored_nmt.speech.agent.SpeechAgent --run RUN --to LANG --wait-k K."""

from argparse import ArgumentParser, Namespace

import numpy as np
from simuleval.agents import Action, ReadAction, SpeechToTextAgent, WriteAction

from anchored_nmt.speech.audio import Mixer
from anchored_nmt.speech.decoding import build_frame
from anchored_nmt.speech.interpreter import SpeechTranslationStream, collect_words
from anchored_nmt.speech.listener import StreamingRecogniser
from anchored_nmt.speech.recogniser import DEFAULT_LIVE_RECOGNISER, Recogniser
from anchored_nmt.streaming import Simultaneous
from anchored_nmt.streaming.agent import WaitKAgent


class SpeechAgent(SpeechToTextAgent):
    def __init__(self, args: Namespace) -> None:
        self._translator = Simultaneous.load(args.run, to=args.to, k=args.wait_k, device=args.device)
        self._recogniser = Recogniser.load(args.recogniser, self._translator.source)
        super().__init__(args)

    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        WaitKAgent.add_args(parser)
        parser.add_argument(
            "--recogniser", default=DEFAULT_LIVE_RECOGNISER, help="a Whisper or CTC model, or its directory"
        )

    def reset(self) -> None:
        super().reset()
        self._mixer, self._consumed_samples = Mixer(), 0
        self._streaming_recogniser, self._interpreter = (
            StreamingRecogniser(self._recogniser),
            SpeechTranslationStream(self._translator),
        )

    def policy(self) -> Action:
        new_samples, finished = np.array(self.states.source[self._consumed_samples :]), self.states.source_finished
        self._consumed_samples += len(new_samples)
        updates = (
            self._streaming_recogniser.add(self._mixer.add(build_frame(new_samples, self.states.source_sample_rate)))
            if len(new_samples)
            else []
        )
        if finished:
            updates += self._streaming_recogniser.add(self._mixer.flush()) + self._streaming_recogniser.finish()
        words = collect_words(self._interpreter.translate_updates(updates))
        return WriteAction(" ".join(words), finished) if words or finished else ReadAction()
