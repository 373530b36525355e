"""The base of every object that a caller writes."""

from pydantic import BaseModel, ConfigDict, model_validator


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_default(cls, values: object) -> object:
        """Clients write null for what they leave unset. Where null is a value, it stays: it can clear."""
        if not isinstance(values, dict) or None not in values.values():
            return values
        never_null = {
            field.alias or name
            for name, field in cls.model_fields.items()
            if field.default is not None and not field.is_required()
        }
        return {name: value for name, value in values.items() if value is not None or name not in never_null}
