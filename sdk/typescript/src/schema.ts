// Schemas: from a library such as zod, or as plain JSON.

import { HaftError } from "./errors.js";

interface Issue {
  readonly message: string;
  readonly path?: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> | undefined;
}

type Validated<T> =
  { readonly value: T; readonly issues?: undefined } | { readonly issues: ReadonlyArray<Issue> };

/** A Standard Schema that can also describe itself as JSON Schema, as those of zod 4 can. */
export interface StandardSchema<T> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Validated<T> | Promise<Validated<T>>;
    readonly jsonSchema: {
      readonly input: (options: { readonly target: "draft-2020-12" }) => Record<string, unknown>;
    };
  };
}

export interface JsonSchema {
  readonly "~standard"?: undefined;
  readonly [keyword: string]: unknown;
}

export type Schema<T> = StandardSchema<T> | JsonSchema;

export function toJsonSchema(schema: Schema<unknown>): Record<string, unknown> {
  const standard = schema["~standard"];
  if (!standard) return { ...schema };
  if (!standard.jsonSchema) {
    throw new TypeError(
      "This schema cannot describe itself as JSON Schema. Use zod 4.2 or later, or plain JSON Schema.",
    );
  }
  const { $schema: _, ...json } = standard.jsonSchema.input({ target: "draft-2020-12" });
  return json;
}

/** Applies what only the library knows, such as refinements. haft has checked the JSON schema. */
export async function validate<T>(schema: Schema<T>, value: unknown): Promise<T> {
  const standard = schema["~standard"];
  if (!standard) return value as T;
  const result = await standard.validate(value);
  if (result.issues)
    throw new HaftError("invalid_arguments", result.issues.map(describe).join("\n"));
  return result.value;
}

function describe({ path = [], message }: Issue): string {
  const keys = path.map((part) => String(typeof part === "object" ? part.key : part));
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}
