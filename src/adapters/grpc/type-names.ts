import type { DescriptorProto, FileDescriptorProto } from "@bufbuild/protobuf/wkt";

/**
 * Writes every type name in full, and has each file depend on those that it takes types from: Node's servers give
 * names relative to their scope, and leave dependencies out. Returns the names that no file defines, as written.
 */
export function linkTypeNames(files: FileDescriptorProto[]): string[] {
  const homes = new Map<string, FileDescriptorProto>();
  const messages: [name: string, message: DescriptorProto, file: FileDescriptorProto][] = [];
  const undefinedNames: string[] = [];
  const scopeOf = (file: FileDescriptorProto): string => file.package && `.${file.package}`;

  function collect(
    file: FileDescriptorProto,
    scope: string,
    nested: DescriptorProto[],
    enums: { name: string }[],
  ): void {
    for (const { name } of [...nested, ...enums]) homes.set(`${scope}.${name}`, file);
    for (const message of nested) {
      messages.push([`${scope}.${message.name}`, message, file]);
      collect(file, `${scope}.${message.name}`, message.nestedType, message.enumType);
    }
  }

  function link(file: FileDescriptorProto, scope: string, name: string): string {
    const full = name.startsWith(".") ? name : `${scope}.${name}`;
    const home = homes.get(full);
    if (home) {
      if (home !== file && !file.dependency.includes(home.name)) file.dependency.push(home.name);
      return full;
    }
    if (scope && full !== name) return link(file, scope.slice(0, scope.lastIndexOf(".")), name);
    undefinedNames.push(full.slice(1));
    return name;
  }

  for (const file of files) collect(file, scopeOf(file), file.messageType, file.enumType);
  for (const [scope, message, file] of messages) {
    for (const field of message.field) if (field.typeName) field.typeName = link(file, scope, field.typeName);
  }
  for (const file of files) {
    for (const method of file.service.flatMap((service) => service.method)) {
      method.inputType = link(file, scopeOf(file), method.inputType);
      method.outputType = link(file, scopeOf(file), method.outputType);
    }
  }
  return undefinedNames;
}
