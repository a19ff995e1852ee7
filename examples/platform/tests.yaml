# tidegate check -f examples/platform --tests examples/platform/tests.yaml

- name: the shared app's own rule
  request: POST https://api.github.com/repos/acme/app/pulls
  expect: ALWAYS
  rule: ClusterExternalApp/github#1
- name: the tenant's rule
  request: GET https://api.github.com/gists
  expect: DENY
  rule: no-gists#1
- name: nobody deletes a repository
  request: DELETE https://api.github.com/repos/acme/app
  expect: DENY
  rule: ClusterActionPolicy/github#1
- name: nobody pushes to main
  request: POST https://github.com/acme/app.git
  push: main
  expect: DENY
  rule: ClusterActionPolicy/github#2
- name: a merge waits for a release manager
  request: PUT https://api.github.com/repos/acme/app/pulls/7/merge
  expect: ASK
  rule: ClusterActionPolicy/github#3
