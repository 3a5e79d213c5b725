// This is a user's program, typed by what openapi-typescript makes of the OpenAPI document.
import createClient from "openapi-fetch";
import type { components, operations, paths } from "./edgelink.js";

declare const process: { env: Record<string, string> };

type Schemas = components["schemas"];

/** The names of an object's ids that are typed as numbers. */
type NumericIDs<T> = { [K in keyof T]-?: K extends "id" | `${string}_id` ? (number extends T[K] ? K : never) : never }[keyof T];
type AllNumericIDs = { [Name in keyof Schemas]: NumericIDs<Schemas[Name]> }[keyof Schemas];
const everyIDIsText: [AllNumericIDs] extends [never] ? true : AllNumericIDs = true;

function expect(holds: unknown, what: string): asserts holds {
  if (!holds) throw new Error(`expected ${what}`);
}

expect(everyIDIsText, "ids to be text");
const api = createClient<paths>({
  baseUrl: process.env.EDGELINK_URL,
  headers: { Authorization: `Bearer ${process.env.EDGELINK_KEY}` },
});

const body = { url: "https://example.com/", tags: ["a", "b"], reuse: true };
const made = await api.POST("/api/v1/links", { body });
expect(made.data, "a link");
const id: string = made.data.id;

const again = await api.POST("/api/v1/links", { body });
const reused: operations["create-link"]["responses"][200]["content"]["application/json"] | undefined = again.data;
expect(again.response.status === 200 && reused?.id === id, "the same link again");

const edited = await api.PATCH("/api/v1/links/{id}", {
  params: { path: { id } },
  body: { expires_at: null, rules: [{ os: "iOS", country: ["CN", "US"], url: "https://example.com/ios" }] },
});
expect(edited.data?.receipt.status === "confirmed", "a receipt");

const batch = await api.POST("/api/v1/links/batch", { body: { links: [{ url: "https://example.org/", tags: ["a"] }, {}] } });
const codes = batch.data?.results.map((result) => ("detail" in result ? result.code : "made"));
expect(codes?.join() === "made,url_missing", "a link and a problem");

const found = await api.GET("/api/v1/links", { params: { query: { tag: ["a", "b"], limit: 10 } } });
expect(found.data?.links.map((link) => link.id).join() === id, "the link with both tags");

const missing = await api.GET("/api/v1/links/{id}", { params: { path: { id: "0" } } });
expect(missing.error?.code === "link_not_found", "a problem");
