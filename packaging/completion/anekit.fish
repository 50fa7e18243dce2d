# Fish completion for anekit, which gives the words itself.
function __anekit_words
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l typed (commandline --current-token --cut-at-cursor)
    $words[1] complete -- $words[2..] "$typed" 2>/dev/null
end

complete --command anekit --arguments '(__anekit_words)'
complete --command anekit --condition '__anekit_words | string length --quiet' --no-files
