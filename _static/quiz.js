// Marks the forms that book/_ext/quizzes.py writes. A wrong answer can be retried, so it shows only
// why that option is wrong, and the explanation appears with the correct one.
document.addEventListener("DOMContentLoaded", () => {
  const form = document.querySelector("form.quiz");
  if (!form) return;
  const questions = [...form.querySelectorAll("fieldset")];
  const inputs = [...form.querySelectorAll("input")];
  const status = form.querySelector("[role=status]");
  const storageKey = `quiz:${location.pathname}`;

  function markAnswers() {
    for (const question of questions) {
      const input = question.querySelector("input:checked");
      const result = input?.value ?? "blank";
      question.dataset.result = result;
      const verdict = question.querySelector(".verdict");
      verdict.textContent = { correct: "Correct.", wrong: "Not yet.", blank: "Not answered." }[result];
      verdict.hidden = false;
      const reason = question.querySelector(".reason");
      reason.textContent = input?.dataset.reason ?? "";
      reason.hidden = result !== "wrong";
      question.querySelector(".explanation").hidden = result !== "correct";
      question.querySelector(".review").hidden = result === "correct";
    }
    const retries = questions.flatMap(({ dataset }, index) => (dataset.result === "correct" ? [] : index + 1));
    status.textContent =
      `${questions.length - retries.length} of ${questions.length} correct.` +
      (retries.length ? ` Try again: ${retries.join(", ")}.` : "");
  }

  function saveAnswers() {
    const isMarked = questions.some(({ dataset }) => dataset.result);
    sessionStorage.setItem(storageKey, JSON.stringify({ checked: inputs.map((input) => input.checked), isMarked }));
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    markAnswers();
    saveAnswers();
  });

  // The feedback on a question is stale once another option is selected.
  form.addEventListener("change", ({ target }) => {
    const question = target.closest("fieldset");
    delete question.dataset.result;
    for (const paragraph of question.querySelectorAll("p")) paragraph.hidden = true;
    status.textContent = "";
    saveAnswers();
  });

  const saved = JSON.parse(sessionStorage.getItem(storageKey));
  if (saved?.checked.length !== inputs.length) return;
  inputs.forEach((input, index) => (input.checked = saved.checked[index]));
  if (saved.isMarked) markAnswers();
});
