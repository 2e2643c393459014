"""Answer a prompt with a Llama-style language model in int4, and say how fast that went."""

import argparse
import datetime
import json
import sys
import time

from hub import model_folder, need, progress_bar
from llama import Llama

import vkarray as vk

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLE = (
    "The river rose overnight, so 12 farmers moved their cattle to the hills.\n"
    "Why? Ask me in Paris!"
)


class Vocabulary:
    """A folder's tokenizer, chat template and stop tokens."""

    def __init__(self, folder):
        file = folder / "tokenizer.json"
        tokenizers = need("tokenizers")
        try:
            self.tokenizer = tokenizers.Tokenizer.from_file(str(file))
        except Exception as error:  # the package raises nothing more specific
            raise ValueError(f"{file}: {error}") from None
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()

        settings = _settings(folder / "special_tokens_map.json")
        settings |= _settings(folder / "tokenizer_config.json")
        self.special = {
            key: value["content"] if isinstance(value, dict) else value
            for key, value in settings.items()
            if key.endswith("_token") and isinstance(value, str | dict)
        }
        self.template = settings.get("chat_template")
        if (file := folder / "chat_template.jinja").is_file():
            self.template = file.read_text("utf-8")
        elif isinstance(self.template, list):
            named = {each["name"]: each["template"] for each in self.template}
            self.template = named.get("default")

        self.stops = {self.tokenizer.token_to_id(self.special.get("eos_token", ""))}
        for name in ("config.json", "generation_config.json"):
            stops = _settings(folder / name).get("eos_token_id")
            self.stops.update(stops if isinstance(stops, list) else [stops])
        self.stops.discard(None)

    def encode(self, text, **options):
        # Bytes of the command line that are no UTF-8 would get an obscure TypeError.
        return self.tokenizer.encode(text.encode(errors="replace").decode(), **options).ids

    def encode_chat(self, prompt, system=None):
        """The tokens that ask for an answer. A model without a template continues the prompt."""
        messages = [{"role": "system", "content": system}] if system else []
        messages.append({"role": "user", "content": prompt})
        if not self.template:
            return self.encode("\n\n".join(message["content"] for message in messages))
        jinja, sandbox = need("jinja2"), need("jinja2.sandbox")
        environment = sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )

        def refuse(message):
            raise jinja.TemplateError(message)

        try:
            text = environment.from_string(self.template).render(
                messages=messages,
                add_generation_prompt=True,
                tools=None,
                raise_exception=refuse,
                strftime_now=datetime.datetime.now().strftime,
                **self.special,
            )
        except jinja.TemplateError as error:
            raise ValueError(f"the chat template failed: {error}") from None
        return self.encode(text, add_special_tokens=False)

    def decoder(self):
        """A function from each token to its text. It holds a character back until that is whole."""
        stream = need("tokenizers.decoders").DecodeStream(skip_special_tokens=True)
        return lambda token: stream.step(self.tokenizer, token) or ""


def _settings(file):
    try:
        return json.loads(file.read_bytes()) if file.is_file() else {}
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def add_model_options(parser):
    parser.add_argument("--model", default=MODEL, help="a folder or a hub name (%(default)s)")
    parser.add_argument("--float", action="store_true", help="do not quantise")
    parser.add_argument(
        "--sample",
        default=SAMPLE,
        help="a line or two of text to fit the int4 weights to; with '' they are only rounded",
    )
    parser.add_argument(
        "--group-size",
        type=int,
        choices=(32, 64, 128, 256),
        default=32,
        help="weights that share a scale (%(default)s); more is smaller and less exact",
    )
    parser.add_argument(
        "--dtype",
        choices=("float32", "float16"),
        default="float32",
        help="of activations (%(default)s); float16 is faster, but some models overflow it",
    )


def load(folder, vocabulary, options):
    sample = vocabulary.encode(options.sample) if options.sample else []
    with progress_bar(unit="layer") as progress:
        return Llama.load(
            folder,
            dtype=options.dtype,
            sample=None if options.float else sample,
            group_size=options.group_size,
            progress=progress,
        )


def run(parser, program, options):
    """Run a program, and end it with one line for whatever a user can put right."""
    try:
        program(options)
    except (OSError, ValueError, IndexError, ImportError, MemoryError, vk.VulkanError) as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def chooser(temperature, seed):
    """A function that picks a token from a row of logits, on the device."""
    rng = vk.random.default_rng(seed)

    def choose(logits):
        if temperature:  # the greatest after Gumbel noise is a draw from the softmax
            waits = rng.standard_exponential(logits.shape, dtype=vk.float32)
            logits = logits - temperature * vk.log(vk.maximum(waits, 1e-30))
        # argmax finds NaN first. -1 is no token, and costs no second read from the device.
        return vk.where(vk.isfinite(vk.max(logits)), vk.argmax(logits, axis=-1), -1)

    return choose


def chat(options):
    folder = model_folder(options.model)
    vocabulary = Vocabulary(folder)
    prompt = vocabulary.encode_chat(options.prompt, options.system)
    model = load(folder, vocabulary, options)
    room = model.config.context - len(prompt)
    if room < 1:
        raise ValueError(f"the prompt has {len(prompt)} tokens, of {model.config.context} at most")

    decode, times, ending = vocabulary.decoder(), [time.perf_counter()], " (cut short)"
    choose = chooser(options.temperature, options.seed)
    for token in model.generate(prompt, min(options.max_tokens, room), choose):
        times.append(time.perf_counter())
        if token < 0:
            raise ValueError(f"the logits are not finite in {options.dtype}")
        if token in vocabulary.stops:
            ending = ""
            break
        print(decode(token), end="", flush=True)

    # The first token waits for the prompt, and the second for the step to be compiled and captured.
    count = len(times) - 1
    steady = times[2:] if count > 2 else times
    rate = (len(steady) - 1) / (steady[-1] - steady[0])
    device = model.gain.device.name
    print(f"\n\nPrompt: {len(prompt)} tokens in {times[1] - times[0]:.2f} s on {device}")
    print(f"Answer: {count} tokens{ending}, {rate:.1f} tokens per second")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    add_model_options(parser)
    parser.add_argument("--system", help="a system message, in place of the template's own")
    parser.add_argument("--max-tokens", type=int, default=256, help="in the answer (%(default)s)")
    parser.add_argument(
        "--temperature", type=float, default=0, help="0, the default, takes the likeliest token"
    )
    parser.add_argument("--seed", type=int, help="for a temperature above 0")
    options = parser.parse_args()
    if options.max_tokens < 1 or not 0 <= options.temperature < float("inf"):
        parser.error("--max-tokens must be positive, and --temperature finite and not negative")
    sys.stdout.reconfigure(errors="replace")  # for a terminal that lacks a character
    run(parser, chat, options)


if __name__ == "__main__":
    main()
