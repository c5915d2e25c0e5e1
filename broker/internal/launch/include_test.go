package launch

import "testing"

const listIgnored = "git status -s; git -c core.quotePath=false ls-files --others --ignored --exclude-standard"

func TestOnlyFilesThatAreNamedAndIgnoredAreCopied(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]string{
		"plain":            `printf '.env*\n!.env.prod\n# notes\n/conf/\nloose\na\n'`,
		"BOM, CRLF, no LF": `printf '\357\273\277.env*\r\n!.env.prod\r\n# notes\r\nloose\r\na\r\n/conf/'`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, save+` >.worktreeinclude; printf '.env*\nconf/\nnotes\n' >.gitignore; commit
				mkdir -p conf/deep sub/conf; git init -q conf/nested; echo changed >a
				touch .env .env.prod sub/.env 'conf/deep/:odd *é' conf/nested/file sub/conf/x notes loose; mkfifo conf/pipe`)
			s.add()
			s.prints(listIgnored+"; cat a", ".env\nconf/deep/:odd *é\nsub/.env\na\n")
		})
	}
}

func TestCopiesKeepTheirPermissionsAndTimeAndLinksStayLinks(t *testing.T) {
	s := newShop(t, `echo keys | tee .gitignore >.worktreeinclude; commit; mkdir -m 700 keys ../outside; echo out >../outside/file
		cd keys; touch -t 200101010000 private tool; chmod 400 private; chmod 4775 tool; ln -s ../../outside folder; ln -s nowhere dangling`)
	s.add()
	s.prints("ls -ld keys keys/private keys/tool | cut -c1-10; readlink keys/folder; readlink keys/dangling; find keys -type f -newer a",
		"drwx------\n-r--------\n-rwxrwxr-x\n../../outside\nnowhere\n")
	s.prints("ls -l keys/tool | grep -c 2001", "1\n")
}

func TestACopyReplacesNothingAndGoesThroughNoLink(t *testing.T) {
	s := newShop(t, `mkdir ../outside real; touch real/kept; ln -s ../outside out; ln -s real in; ln -s ../outside/file link; commit
		git rm -q --cached a out in link; rm out in link; mkdir out in; echo local | tee a out/x in/x >link
		printf 'a\nx\nlink\n' | tee .git/info/exclude >.worktreeinclude`)
	s.add()
	s.prints(listIgnored+"; cat a; ls ../outside", "a\n")
}

func TestAFileThatTheHelperWouldCommitIsNotCopied(t *testing.T) {
	t.Parallel()
	for fork, want := range map[bool]string{false: "", true: "?? .gitignore\n?? .worktreeinclude\n.env\n"} {
		t.Run("", func(t *testing.T) {
			s := newShop(t, `echo .env >.gitignore; printf '.env\nvenv\n' >.worktreeinclude; mkdir venv; echo '*' >venv/.gitignore; touch .env venv/lib`)
			s.helper.Fork = fork
			s.add()
			s.prints(listIgnored, want+"venv/.gitignore\nvenv/lib\n")
		})
	}
}

func TestTheMainCheckoutsPatternsCountInAWorktreeThatHasNone(t *testing.T) {
	s := newShop(t, "echo .env | tee .git/info/exclude >.worktreeinclude; echo main >.env; git worktree add -q ../api; echo api >../api/.env")
	s.helper.Origin.Path += "/../api"
	s.add()
	s.prints("cat .env", "api\n")
}
