"""Play each question once with the plain OpenAI client, and print its reward.

python examples/episodes.py MODEL DATA_FOLDER
"""

import sys
from concurrent.futures import ThreadPoolExecutor

from openai import OpenAI

from earthrecord.data import load_questions
from earthrecord.episodes import open_episode

model, data_dir = sys.argv[1:]
client = OpenAI()  # it reads OPENAI_API_KEY and OPENAI_BASE_URL


def play(question_id: str) -> str:
    with open_episode(question_id, data_dir=data_dir) as episode:
        while not episode.done:
            reply = client.chat.completions.create(
                model=model, messages=episode.messages, tools=episode.tools
            )
            episode.step(reply.choices[0].message.model_dump(exclude_none=True))
    return f"{question_id} {episode.ending} {episode.reward}"


ids = [question["id"] for question in load_questions(data_dir)]
with ThreadPoolExecutor(4) as pool:
    for line in pool.map(play, ids):
        print(line)
