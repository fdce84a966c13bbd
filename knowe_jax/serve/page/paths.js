// A class is its lineage, the list of names from the top down. The server also writes it as a path.

// A name may hold a slash, so a joined path would not do.
export const keyOf = (lineage) => JSON.stringify(lineage);
export const isWithin = (lineage, branch) => branch.every((name, level) => lineage[level] === name);
/** In a path, a slash within a name is written twice. */
export const pathOf = (lineage) => lineage.map((name) => name.replaceAll("/", "//")).join("/");
export const wholePath = (lineage) => `/${pathOf(lineage)}`;
export const splitPath = (text) =>
  (text.replace(/^\/+|\/+$/g, "").match(/(?:[^/]|\/\/)+/g) ?? []).map((x) => x.replaceAll("//", "/").trim()).filter(Boolean);
/** As it is searched: without case or accents. */
export const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
