import { Argument, type Command, Option } from "commander";
import { addCommand } from "../connect.js";

// Each script asks this command what may follow a line, and gets rows of group, word and meaning, split by tabs.
const SCRIPTS = {
  bash: `_reach() {
  local group word meaning
  COMPREPLY=()
  compopt -o nosort 2>/dev/null
  while IFS=$'\\t' read -r group word meaning; do
    COMPREPLY+=("$word")
  done < <(reach completion bash --line "\${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}
complete -o default -F _reach reach
`,
  zsh: `#compdef reach
_reach() {
  local row group
  local -a rows items
  rows=(\${(f)"$(reach completion zsh --line "\${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
  (( $#rows )) || { _files; return }
  for group in \${(u)rows%%$'\\t'*}; do
    items=()
    for row in \${(M)rows:#$group$'\\t'*}; do items+=("\${\${row#*$'\\t'}/$'\\t'/:}"); done
    _describe -t "\${group// /-}" "$group" items
  done
  return 0
}
zstyle ':completion:*:*:reach:*' group-name ''
zstyle ':completion:*:*:reach:*:descriptions' format '%B%d%b'
compdef _reach reach
`,
  fish: `function __reach_words
  reach completion fish --line (commandline -cp | string collect) 2>/dev/null | string replace -r '^(.*)\\t(.*)\\t' '$2\\t$1: '
end
complete -c reach -k -f -n '__reach_words | string length -q' -a '(__reach_words)'
`,
};

type Suggestion = [group: string, word: string, meaning: string];

export function addCompletionCommand(program: Command): void {
  addCommand(program, "completion", "print the script that completes commands and options in a shell", [
    'eval "$(reach completion bash)"   # in ~/.bashrc',
    'eval "$(reach completion zsh)"   # in ~/.zshrc, after compinit',
    "reach completion fish > ~/.config/fish/completions/reach.fish",
  ])
    .addArgument(new Argument("<shell>", "your shell").choices(Object.keys(SCRIPTS)))
    .addOption(new Option("--line <text>").hideHelp())
    .action((shell: keyof typeof SCRIPTS, { line }: { line?: string }) => {
      const rows = line === undefined ? [SCRIPTS[shell]] : suggest(program, line).map((row) => `${row.join("\t")}\n`);
      process.stdout.write(rows.join(""));
    });
}

/** What the last word of a line may become, in the order and groups of `--help`. Nothing leaves it to file names. */
export function suggest(program: Command, line: string): Suggestion[] {
  const words = line.trimStart().split(/\s+/).slice(1);
  const typed = words.pop() ?? "";
  let command = program;
  for (const word of words) command = command.commands.find((one) => one.name() === word) ?? command;
  const help = command.createHelp();
  const options = help.visibleOptions(command);
  const awaiting = options.find((one) => one.required && [one.long, one.short].includes(words.at(-1) ?? ""));
  const values = (choices: string[] = []): Suggestion[] => choices.map((choice) => ["Values", choice, ""]);

  function candidates(): Suggestion[] {
    if (awaiting) return values(awaiting.argChoices);
    if (typed.startsWith("-")) return options.map((one) => ["Options", one.long ?? "", one.description]);
    if (command.commands.length === 0) return values(command.registeredArguments[0]?.argChoices);
    return help
      .visibleCommands(command)
      .map((one) => [one.helpGroup().replace(/:$/, "") || "Commands", one.name(), one.description()]);
  }
  return candidates().filter(([, word]) => word.startsWith(typed));
}
