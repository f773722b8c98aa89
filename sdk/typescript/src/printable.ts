// Text from a model or a file, made safe to show to a person.

const UNPRINTABLE = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/**
 * Spells out every character that could move a terminal's cursor, reorder text or be invisible.
 * Line feeds and tabs are kept. Use it on a preview, so that the reviewer sees what will happen.
 */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);
}
