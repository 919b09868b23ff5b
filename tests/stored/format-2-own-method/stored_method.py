"""The method of the run in this directory. It sets every field that a declaration can have, as the docs spell it."""

from anchored_nmt.codec.form import Form, Route
from anchored_nmt.training.noise import Noise
from anchored_nmt.training.steps import Input, Method, Schedule, Stage, Step


def declare_method(source: str, target: str) -> Method:
    anchored, plain = Form(language=source, anchored=True), Form(target)
    forward = Route(network="forward", source=anchored, target=plain)
    backward, decay = forward.reversed(), Schedule(points=((0, 1), (1, 0.5)))
    steps = (
        Step(route=Route("forward", anchored, anchored), input=Input.NOISED, weight=decay),
        Step(route=Route("forward", plain, plain), input=Input.NOISED, corpus="mono", joined=None),
        Step(route=forward, input=Input.DECODED, via=backward, waits=True),
    )
    stage = Stage(
        name="translate",
        steps=steps,
        round_trips=((forward, backward),),
        share=2,
        task="anchored_translation",
        decoder_from_encoder=False,
        noise=Noise(drop_share=0.2, shuffle_distance=2, mask_share=0.15),
    )
    return Method(
        tokeniser="subwords",
        embeddings="random",
        softmax="full",
        dictionary="anchors",
        pointer=False,
        stages=(stage,),
        routes=(forward,),
    )
