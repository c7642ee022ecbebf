from reviews.curation import authoring, library, variants, writing
from reviews.tasks.base import TaskForm

KINDS: dict[str, type[TaskForm]] = {
    writing.KIND: writing.WritingForm,
    variants.KIND: variants.VettingForm,
    library.KIND: library.CategoryForm,
    authoring.VET: authoring.VettingForm,
    authoring.WRITE: authoring.RubricForm,
    authoring.REVIEW: authoring.ReviewForm,
}
