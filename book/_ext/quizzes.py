"""Renders a quiz of `book/quizzes.yml` as an HTML form, which `_static/quiz.js` marks."""

from html import escape
from random import Random
from typing import TypedDict

from docutils.nodes import make_id


class Question(TypedDict):
    """A multiple-choice question in plain text.

    `distractors` maps each wrong option to the reason that it is wrong. `chapter` and `section`
    are the notebook and the HTML id of the section that teach the answer.
    """

    prompt: str
    answer: str
    distractors: dict[str, str]
    explanation: str
    chapter: str
    section: str


def format_question(number: int, question: Question) -> str:
    """Return a fieldset with the options of `question`, shuffled the same way in every build."""
    options = [("correct", question["answer"]), *(("wrong", d) for d in question["distractors"])]
    Random(question["prompt"]).shuffle(options)
    inputs = "".join(
        f'<label><input type="radio" name="question-{number}" value="{value}"'
        f' data-reason="{escape(question["distractors"].get(text, ""))}">{escape(text)}</label>'
        for value, text in options
    )
    chapter, section = question["chapter"], question["section"]
    review_link = (
        f'<a href="{chapter}.html#{section}">Review this in chapter {int(chapter[:2])}</a>'
    )
    return (
        f"<fieldset><legend>{number}. {escape(question['prompt'])}</legend>{inputs}"
        '<p class="verdict" hidden></p>'
        '<p class="reason" hidden></p>'
        f'<p class="explanation" hidden>{escape(question["explanation"])}</p>'
        f'<p class="review" hidden>{review_link}</p>'
        "</fieldset>"
    )


def format_quiz(caption: str, questions: list[Question]) -> str:
    """Return a MyST section with the label `quiz-<caption>` that holds the form."""
    fieldsets = "\n".join(format_question(*item) for item in enumerate(questions, start=1))
    return (
        f"({make_id(f'quiz {caption}')})=\n## Quiz: {caption}\n\n"
        f'```{{raw}} html\n<form class="quiz">\n{fieldsets}\n'
        '<button type="submit">Check my answers</button> <span role="status"></span>\n</form>\n```'
    )
