// test_katex.py appends this to KaTeX's module. It exports the expected content of grader/markup/katex.json.
const needsTrust = (name) => /^\\(href|url|includegraphics|html[A-Z])/.test(name);
const isPublic = (name) => /^\\([A-Za-z]+|.)$/.test(name) && !needsTrust(name);
const joinPublicNames = (commandNames) => [...new Set(commandNames)].filter(isPublic).sort().join(" ");
const listFunctionsWithArity = (arity) =>
  joinPublicNames(Object.keys(functions).filter((name) => functions[name].numArgs === arity));
const knownNames = [...[symbols.math, symbols.text, functions, macros].flatMap(Object.keys), ...implicitMathCommands];
const isAllowedInText = (name) => name in symbols.text || name in macros || functions[name]?.allowedInText;
export const names = {
  version,
  environments: Object.keys(environments).sort().join(" "),
  commands: joinPublicNames(knownNames),
  not_in_text: joinPublicNames(knownNames.filter((name) => !isAllowedInText(name))),
  one_argument: listFunctionsWithArity(1),
  two_arguments: listFunctionsWithArity(2),
};
