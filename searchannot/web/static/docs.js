// Show /openapi.json as a page.

import { request } from "./api.js";
import { $, failure, fill, h } from "./dom.js";

const prose = (text = "") => text.split("`").map((piece, position) => (position % 2 ? h("code", {}, piece) : piece));

function typeOf(schema) {
  const name = schema.$ref?.split("/").at(-1);
  if (name) return h("a", { href: `#${name}` }, name);
  if (schema.anyOf) return schema.anyOf.map((one, position) => [position > 0 && " or ", typeOf(one)]);
  if (schema.prefixItems) return ["[", schema.prefixItems.map((one, position) => [position > 0 && ", ", typeOf(one)]), "]"];
  if (schema.type === "object" && schema.additionalProperties) return ["map to ", typeOf(schema.additionalProperties)];
  if (schema.items) return ["list of ", typeOf(schema.items)];
  if (schema.enum) return schema.enum.join(" | ");
  return "maximum" in schema ? `${schema.type}, ${schema.minimum} to ${schema.maximum}` : (schema.format ?? schema.type);
}

function fields(rows) {
  const row = ([name, schema]) => {
    const usual = schema.default != null && typeof schema.default !== "object" && ` Default: ${schema.default}.`;
    return h("tr", {}, h("th", { scope: "row" }, h("code", {}, name)), h("td", {}, typeOf(schema)), h("td", {}, prose(schema.description), usual));
  };
  return rows.length > 0 && h("table", {}, rows.map(row));
}

function operation(path, method, { description, parameters = [], requestBody, responses }) {
  const content = (label, body) =>
    Object.entries(body?.content ?? {}).map(([type, { schema }]) => h("p", {}, h("span.faint", {}, `${label} `), schema && type.endsWith("json") ? typeOf(schema) : type));
  return h(
    "section.card",
    {},
    h("h3", {}, h("span.badge", {}, method.toUpperCase()), " ", h("code", {}, path)),
    h("p", {}, prose(description)),
    fields(parameters.map(({ name, schema, description }) => [name, { description, ...schema }])),
    content("Takes", requestBody),
    content("Gives", responses[200]),
  );
}

try {
  const { info, paths, components } = await request("openapi.json");
  const example = [
    `curl --oauth2-bearer TOKEN ${location.origin}/api/uploads --data-binary @photo.jpg`,
    `curl --oauth2-bearer TOKEN ${location.origin}/api/annotate --json '{"id": "upload:…", "top": 5}'`,
  ].join("\n");
  fill(
    $("main"),
    h("h1", {}, "JSON API ", h("span.faint", {}, info.version)),
    h("p", {}, prose(info.description), " A refusal is a ", typeOf({ $ref: "Problem" }), "."),
    h("pre.card", {}, example),
    h("h2", {}, "Routes"),
    Object.entries(paths).map(([path, methods]) => Object.entries(methods).map((entry) => operation(path, ...entry))),
    h("h2", {}, "Types"),
    Object.entries(components.schemas).map(([id, { description, properties }]) =>
      h("section.card", { id }, h("h3", {}, id), description && h("p", {}, prose(description)), fields(Object.entries(properties))),
    ),
  );
} catch (error) {
  fill($("main"), failure("Cannot load the API's description", error, () => location.reload()));
}
