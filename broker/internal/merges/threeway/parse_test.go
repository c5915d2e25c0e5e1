package threeway

import "testing"

func FuzzParseMerge(f *testing.F) {
	f.Add("tree\x00100644 aa 2\tf~A\x00\x002\x00f~A\x00f\x00CONFLICT (file/directory)\x00text\n\x00advice\n")
	f.Add("tree\x00\x009\x00f\x00")
	f.Fuzz(func(t *testing.T, out string) {
		result, err := parseMerge(out, [2]string{"A", "B"})
		if err != nil {
			return
		}
		for path, c := range result.Conflicts {
			if c.Path != path || result.realPath(path) != path {
				t.Errorf("the conflict at %q is %+v", path, c)
			}
		}
	})
}

func FuzzParsePatch(f *testing.F) {
	f.Add("diff --git a/0 b/0\n@@ -1 +0,0 @@\n-x\ndiff --git a/1 b/1\n@@ -3 +3,2 @@ func\n-mark\n+a\n+b\n")
	f.Add("@@ -1 +1 @@\n")
	f.Fuzz(func(t *testing.T, out string) {
		files, _ := parsePatch(out, []Diff{{}, {mark: "mark\n"}})
		for _, ranges := range files {
			for _, r := range ranges {
				if r.From < 1 || r.To < r.From {
					t.Errorf("%+v is no range of lines", r)
				}
			}
		}
	})
}
